// A worker hands in its results and takes new leases in one commit. The user's workers come here
// over HTTP, and ray's own through work_source.ts.

import type { AttemptRef } from "../store/attempts.ts";
import type { Report } from "../worker/work_source.ts";
import { type Engine, isTransient, type Tx } from "./engine.ts";
import type { ReadyReport } from "./leases.ts";
import type { Lease } from "./queue.ts";
import { getRun } from "./runs.ts";

export type Settled<T> = PromiseSettledResult<T>;

/** Has the form interpret the result, and prices what the worker did not. */
export async function prepareReport(
  { store, forms, prices }: Engine,
  attempt: AttemptRef,
  { leaseId, result, usage, spend }: Report<unknown>,
  signal: AbortSignal,
): Promise<ReadyReport> {
  const form = forms[getRun(store, attempt.runId).form];
  const outcome = await form.interpret(store, attempt, result, signal);
  return { leaseId, outcome, spend: spend ?? (usage && await prices.spendOf(usage)) };
}

/** `take` commits one report, and `claim` takes leases. A bad report undoes only itself. */
export async function exchange<Ready extends ReadyReport, Taken, Claimed>(
  command: Engine["command"],
  reports: Promise<Ready>[],
  take: (tx: Tx, report: Ready) => Taken,
  claim: (tx: Tx) => Claimed,
): Promise<{ acks: Settled<Taken>[]; claimed: Claimed }> {
  const prepared = await Promise.allSettled(reports);
  try {
    return await command((tx) => ({
      acks: prepared.map((one) =>
        one.status === "fulfilled" ? { ...one, value: take(tx, one.value) } : one
      ),
      claimed: claim(tx),
    }));
  } catch (error) {
    if (isTransient(error)) throw error;
    // One report threw. Commit each on its own, so that only that one fails.
    const acks = Promise.allSettled(
      prepared.map((one) =>
        one.status === "fulfilled"
          ? command((tx) => take(tx, one.value))
          : Promise.reject(one.reason)
      ),
    );
    const claimed = await command(claim);
    return { acks: await acks, claimed };
  }
}

export function jobOf({ store, forms }: Tx | Engine, lease: Lease): unknown {
  return forms[lease.run.form].job(store, lease);
}
