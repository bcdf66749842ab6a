import { shortDollars } from "../../protocol/limit_text.ts";
import { rfc3339 } from "../base/clock.ts";
import { budgetName } from "../base/shared_limits.ts";
import type { SpendAlert } from "../engine/limits/spend.ts";
import type { Notice } from "./notices.ts";

/** What the webhook is told when a limit on dollars is nearly or wholly spent. */
export function spendNotice({ limit, perValue, isReached, spentUsd, untilMs }: SpendAlert): Notice {
  const [amount, resetsAt] = [limit.usd!.amount, rfc3339(untilMs)];
  const spent = `${shortDollars(spentUsd)} of the ${budgetName(limit, perValue)}`;
  const next = isReached ? "Steps wait until it returns" : "It returns";
  return {
    type: isReached ? "limit.reached" : "limit.warning",
    verb: `${isReached ? "used up" : "passed 80% of"} the limit ${limit.name}`,
    detail: `${spent} is spent. ${next} at ${resetsAt}`,
    page: "limits",
    fields: { limit: limit.name, spent_usd: spentUsd, usd: amount, resets_at: resetsAt },
  };
}
