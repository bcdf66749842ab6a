// How the command line and the web page word a shared limit.

import type { Limit, LimitUse } from "./replies/limits.ts";

/** Such as `2 of 8 steps` or `$3.50 of $20.00 a day`. */
export function describeUse({ rate, period }: Limit, { kind, used, max }: LimitUse): string {
  if (kind === "usd") return `${shortDollars(used)} of ${shortDollars(max)} a ${period}`;
  return kind === "rate" ? `${used} started, of ${rate}` : `${used} of ${max} ${kind}`;
}

export function describeScope({ workflows, per, fair_by: fairBy }: Limit): string {
  const covered = workflows.includes("*") ? "every workflow" : workflows.join(", ");
  return [
    covered ? `For ${covered}` : "For the steps that name it",
    per && `per ${per}`,
    fairBy && `in turns by ${fairBy}`,
  ].filter(Boolean).join(", ");
}

export function shortDollars(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;
}

export const NO_LIMITS =
  "Add a [limit.NAME] table to .raymond/config.toml, and restart the daemon.";
