// How a worker comes by its leases.

import type { Offer, Queue } from "../store/leases.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { recordStep } from "./attempts.ts";
import { enforceCeilings } from "./ceilings.ts";
import type { Tx } from "./engine.ts";
import { getRun } from "./runs.ts";
import { setTimer } from "./timers.ts";

export interface Claim {
  project: string;
  workerId: string;
  max: number;
  runId?: string;
  /** Unset takes the steps of any definition. */
  definitions?: { id: string; version?: number }[];
  /** Whether `at_least_once` attempts are started as they are leased. */
  start?: boolean;
}

export interface Lease {
  id: string;
  run: Run;
  attempt: Offer;
  expiresMs: number;
  isStarted: boolean;
}

/** Oldest run first. Each is granted as it is asked for, so the caller may stop at any. */
export function* claimLeases(tx: Tx, claim: Claim): Generator<Lease> {
  for (
    let left = claim.max, offers;
    left > 0 && (offers = offersFor(tx.store, claim, left)).length > 0;
  ) {
    let isRetryWorthIt = false;
    for (const attempt of offers) {
      const run = getRun(tx.store, attempt.runId);
      // A ceiling ends a run, which makes room for the steps of others.
      if (run.status !== "running" || enforceCeilings(tx, run)) isRetryWorthIt = true;
      else {
        left--;
        yield grant(tx, run, attempt, claim);
      }
    }
    if (!isRetryWorthIt) return;
  }
}

export function offersFor(store: Store, claim: Claim, limit: number): Offer[] {
  const { project, runId, definitions } = claim;
  const isWanted = ({ definitionId, definitionVersion }: Queue) =>
    definitions?.some(({ id, version = definitionVersion }) =>
      id === definitionId && version === definitionVersion
    ) ?? true;
  if (runId !== undefined) {
    const run = store.runs.byId.get({ id: runId });
    return run?.project === project && isWanted(run)
      ? store.leases.offersOfRun.all({ runId, limit })
      : [];
  }
  const offers: Offer[] = [];
  let queue: Queue | undefined = { definitionId: "", definitionVersion: 0 };
  while ((queue = store.leases.queueAfter.get({ project, ...queue }))) {
    if (isWanted(queue)) offers.push(...store.leases.offersIn.all({ project, ...queue, limit }));
  }
  return offers.sort((a, b) => a.runOrdinal - b.runOrdinal || a.rank - b.rank).slice(0, limit);
}

function grant(tx: Tx, run: Run, attempt: Offer, claim: Claim): Lease {
  const { nowMs } = tx;
  const { id, runId, stepKey, timeoutMs } = attempt;
  const token = tx.random.hex(24);
  const untilMs = nowMs + tx.tuning.leaseTtlMs;
  // An item of a fan-out may queue behind the others, so its time counts only from here.
  const deadlineMs = attempt.deadlineMs ?? (timeoutMs && nowMs + timeoutMs);
  // The answer may be lost, so only its worker can say that an at_most_once step has begun.
  const isStarted = claim.start === true && attempt.effect === "at_least_once";
  const owner = claim.workerId;
  tx.store.leases.grant.run({ id, token, owner, untilMs, deadlineMs, isStarted, nowMs });
  setTimer(tx, { runId, stepKey, kind: "lease_expiry", dueMs: untilMs });
  if (deadlineMs) setTimer(tx, { runId, stepKey, kind: "step_timeout", dueMs: deadlineMs });
  recordStep(tx, attempt, "step_leased", { worker_id: claim.workerId });
  if (isStarted) recordStep(tx, attempt, "step_started");
  return { id: `lse_${id}_${token}`, run, attempt, expiresMs: untilMs, isStarted };
}
