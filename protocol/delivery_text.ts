// How the command line and the page word webhooks and their deliveries.

import type { Delivery, Webhook } from "./replies/mod.ts";

export function describeRule({ when, kind, target }: Webhook["rules"][number]): string {
  return `${kind === "workflow" ? "Starts" : "Publishes"} ${target}${when ? ` when ${when}` : ""}`;
}

export function describeAction({ outcome, target }: Delivery["actions"][number]): string {
  const verb = { started: "Started", delivered: "Woke a run with", parked: "Parked" }[outcome];
  return `${verb} ${target}`;
}

export function describeOutcome({ actions, reason }: Delivery): string {
  return [...actions.map(describeAction), reason].filter(Boolean).join(". ");
}
