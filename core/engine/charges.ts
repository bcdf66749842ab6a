// What an attempt has spent, and the runs, limits and sums that it counts against.

import { textOf } from "../base/json.ts";
import { type Charge, roundUsd, type Spend } from "../base/prices/usage.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import { chargeLimits } from "./limits/spend.ts";
import { getRun } from "./runs.ts";

/**
 * Sets all that the attempt has spent, in place of any earlier figure. It counts whether or not the
 * attempt succeeded, and after its run has ended too.
 */
export function chargeAttempt(
  tx: Tx,
  attempt: LeasedAttempt,
  { unpricedModel, ...charge }: Spend,
): void {
  const { store, announce } = tx;
  const addedUsd = roundUsd(charge.costUsd ?? 0) - roundUsd(attempt.costUsd ?? 0);
  addToSpend(store, attempt, charge);
  if (addedUsd !== 0) chargeLimits(tx, attempt, addedUsd);
  store.attempts.charge.run({ id: attempt.id, ...charge });
  if (store.outbox.addCharge.count(attempt) > 0) {
    announce("charged");
    announce(`amended:${attempt.runId}`);
  }
  for (const { id } of payersOf(store, attempt.runId)) {
    store.runs.charge.run({ id, costUsd: addedUsd, unpricedModel });
  }
}

/**
 * The cost counts once, for the root run's workflow and starter, and at the time when the attempt
 * began. So a correction goes to the sums that took the estimate, and none falls below zero.
 */
function addToSpend(store: Store, before: LeasedAttempt, after: Charge): void {
  const root = getRun(store, getRun(store, before.runId).rootId);
  const { project, definitionId: workflow, startedBy: person } = root;
  const atMs = before.leasedMs ?? root.createdMs;
  const add = (model: string, usd: number) => {
    if (usd !== 0) store.spend.add.run({ project, workflow, person, model, atMs, usd });
  };
  const [oldModel, oldUsd] = [textOf(before.usage?.model), roundUsd(before.costUsd ?? 0)];
  const [model, usd] = [textOf(after.usage?.model), roundUsd(after.costUsd ?? 0)];
  if (model === oldModel) return add(model, roundUsd(usd - oldUsd));
  add(oldModel, -oldUsd);
  add(model, usd);
}

/** The runs whose limits a step counts against: its root, if that is another, and its own. */
export function payersOf(store: Store, runId: string): Run[] {
  const run = getRun(store, runId);
  return run.rootId === runId ? [run] : [getRun(store, run.rootId), run];
}
