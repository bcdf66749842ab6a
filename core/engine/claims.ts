// How a worker comes by its leases.

import type { NodeHead, Offer, ProjectQueue, Queue } from "../store/leases.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { recordStep } from "./attempts.ts";
import { enforceCeilings } from "./ceilings.ts";
import type { Tx } from "./engine.ts";
import { getRun } from "./runs.ts";
import { setTimer } from "./timers.ts";

/** Which steps of a version are meant. All the steps of one node get the same answer. */
export type StepFilter = "all" | ((stepKey: string) => boolean);

export interface WantedDefinition {
  id: string;
  /** Unset takes every version. */
  version?: number;
  /** The version that the worker's code was written as. */
  codeVersion?: number;
  /** Set with `codeVersion`: what that code can serve of each version. */
  stepsServed?(version: number): StepFilter;
}

export interface Claim {
  project: string;
  workerId: string;
  max: number;
  runId?: string;
  /** Unset takes the steps of any definition. */
  definitions?: WantedDefinition[];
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
  const { project, runId } = claim;
  if (runId !== undefined) {
    const run = store.runs.byId.get({ id: runId });
    const wanted = run?.project === project && stepsWanted(claim, run);
    if (!wanted) return [];
    return store.leases.offersOfRun.all({ runId, limit })
      .filter(({ stepKey }) => wanted === "all" || wanted(stepKey));
  }
  return [...queuesFor(store, claim)].flatMap((queue) => offersIn(store, claim, queue, limit))
    .sort((a, b) => a.runOrdinal - b.runOrdinal || a.rank - b.rank).slice(0, limit);
}

/** The queues with offers, of the claim's definitions. It skips over other definitions' queues. */
function* queuesFor(store: Store, { project, definitions }: Claim): Generator<ProjectQueue> {
  const ids = definitions?.map(({ id }) => id).sort();
  let after: Queue = { definitionId: ids?.[0] ?? "", definitionVersion: 0 };
  for (let queue; (queue = store.leases.queueAfter.get({ project, ...after }));) {
    const found = queue.definitionId;
    const wanted = ids ? ids.find((id) => id >= found) : found;
    if (wanted === undefined) return;
    if (wanted === found) yield { project, ...queue };
    after = wanted === found ? queue : { definitionId: wanted, definitionVersion: 0 };
  }
}

function offersIn(store: Store, claim: Claim, queue: ProjectQueue, limit: number): Offer[] {
  const wanted = stepsWanted(claim, queue);
  if (!wanted) return [];
  if (wanted === "all") return store.leases.offersIn.all({ ...queue, limit });
  return nodesOnOffer(store, queue).filter(({ stepKey }) => wanted(stepKey))
    .flatMap(({ nodeId }) => store.leases.offersAtNode.all({ ...queue, nodeId, limit })).toArray();
}

/** Unset if the claim does not ask for this version at all. */
export function stepsWanted(
  { definitions }: Pick<Claim, "definitions">,
  { definitionId, definitionVersion }: Queue,
): StepFilter | undefined {
  if (!definitions) return "all";
  const filters: ((stepKey: string) => boolean)[] = [];
  for (const { id, version = definitionVersion, stepsServed } of definitions) {
    if (id !== definitionId || version !== definitionVersion) continue;
    const filter = stepsServed?.(version) ?? "all";
    if (filter === "all") return "all";
    filters.push(filter);
  }
  return filters.length > 0 ? (stepKey) => filters.some((filter) => filter(stepKey)) : undefined;
}

/** One offer of each node that has any, at the cost of one index lookup each. */
export function* nodesOnOffer(store: Store, queue: ProjectQueue): Generator<NodeHead> {
  for (
    let head: NodeHead | undefined;
    (head = store.leases.nodeAfter.get({ ...queue, nodeId: head?.nodeId ?? "" }));
  ) {
    yield head;
  }
}

function grant(tx: Tx, run: Run, attempt: Offer, claim: Claim): Lease {
  const { nowMs } = tx;
  const { id, runId, stepKey, timeoutMs } = attempt;
  const token = tx.random.hex(24);
  const untilMs = nowMs + tx.tuning.leaseTtlMs;
  // Time in the queue is not the step's, so its timeout counts only from here.
  const deadlineMs = timeoutMs && nowMs + timeoutMs;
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
