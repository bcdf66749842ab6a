// How a worker gets its leases: the queue picks ready attempts, admission.ts lets each start or
// not, and a lease is granted. That is the same for the user's workers and for ray's own.

import type { Lease as WireLease } from "../../protocol/replies/leases.ts";
import { rfc3339 } from "../base/clock.ts";
import { sha256 } from "../base/ids.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { Attempt } from "../store/attempts.ts";
import type { NodeHead, ProjectQueue, Queue, QueueHead, ReadyAttempt } from "../store/queue.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { type Admission, admit, hasRoomForTurn } from "./admission.ts";
import { queueAttempt, recordStep } from "./attempts.ts";
import type { Engine, Tx } from "./engine.ts";
import { tellForm } from "./form.ts";
import { announceStart, leaseIdOf } from "./leases.ts";
import { getRun, takesSteps } from "./runs.ts";
import { setTimer } from "./timers.ts";

/** A spend limit can turn away any number of ready attempts, which one command must not sit through. */
const MAX_REFUSALS = 500;

/** Which nodes of a version are meant. */
export type StepFilter = "all" | ((nodeId: string) => boolean);

export interface WantedDefinition {
  id: string;
  /** Unset takes every version. */
  version?: number;
  /** The version that the worker's code was written as. */
  codeVersion?: number;
  /** Set with `codeVersion`: what that code can serve of each version. */
  stepsServed?(version: number): StepFilter;
}

/** A claim by one of the user's workers. Its leases expire unless it renews them. */
export interface Claim {
  project: string;
  workerId: string;
  max: number;
  runId?: string;
  /** Unset takes the steps of any definition. */
  definitions?: WantedDefinition[];
  /** Whether `at_least_once` attempts are started as they are leased. */
  start?: boolean;
  /** By run, the last revision of its results that the worker has. Unset wants them all each time. */
  knownRevisions?: Map<string, number>;
}

/** A claim by ray's own worker, for one step. Its lease lasts for as long as that worker does. */
export interface LocalClaim {
  max: 1;
  /** Unset for the one in this process. */
  remote?: { id: string; queues: string[] };
  /** The process group that is reserved for the step. */
  processGroup?: number;
  /** By kind, the ordinal of the run that was served last. */
  lastServed: Partial<Record<Attempt["kind"], number>>;
}

export interface Lease extends Admission {
  id: string;
  run: Run;
  attempt: ReadyAttempt;
  /** Unset for ray's own worker. */
  claim?: Claim;
  expiresMs?: number;
}

/** Lazy: a lease is granted only when the caller takes it, so the caller may stop early. */
export function* claimLeases(tx: Tx, claim: Claim | LocalClaim): Generator<Lease> {
  let refusals = 0;
  for (let left = claim.max, mayBeMore = true; left > 0 && mayBeMore;) {
    mayBeMore = false;
    const ready = "workerId" in claim ? readyFor(tx.store, claim, left) : readyLocally(tx, claim);
    for (const attempt of ready) {
      const run = getRun(tx.store, attempt.runId);
      const admission = takesSteps(run) && admit(tx, run, attempt);
      // A refused attempt has left the queue, so another query may find more.
      mayBeMore ||= !admission;
      if (admission) {
        left--;
        yield grant(tx, run, attempt, claim, admission);
      } else if (++refusals === MAX_REFUSALS) {
        return setTimer(tx, { kind: "more_work", stepKey: "", dueMs: tx.nowMs });
      }
    }
  }
}

/** Wakes the claims that gave up after too many refusals. */
export function announceReadyWork({ store, waitingClaims }: Tx): void {
  for (const queue of readyQueues(store)) waitingClaims.noteWork(queue);
}

export function* readyQueues(store: Store): Generator<ProjectQueue> {
  let queue: ProjectQueue | undefined = { project: "", definitionId: "", definitionVersion: 0 };
  while ((queue = store.queue.anyQueueAfter.get(queue))) yield queue;
}

/** One ready step of each of the queues that `ray worker` serves. */
export function* readyNamedQueues(store: Store): Generator<QueueHead> {
  let head: QueueHead | undefined;
  while ((head = store.queue.namedQueueAfter.get({ queue: head?.queue ?? "" }))) yield head;
}

/** The id of a `ray worker` ends with the queues that it serves. */
export function queuesOfWorker(id: string): string[] {
  return id.slice(id.indexOf("@") + 1).split(",");
}

/**
 * Begins a step on the worker that holds its run's function, which began it `elapsedMs` ago or is
 * about to. Its lease lasts as long as the function's. Gives none if the step may not start.
 * If that is only for now, the form is told `admitted` later, and asks again with `pendingId`.
 */
export function beginInline(
  tx: Tx,
  { workerId: owner, elapsedMs = 0, pendingId }: {
    workerId?: string;
    elapsedMs?: number;
    pendingId?: number;
  },
  step: Parameters<typeof queueAttempt>[1],
): string | undefined {
  const { store } = tx;
  const run = getRun(store, step.runId);
  const nowMs = Math.max(tx.nowMs - elapsedMs, run.createdMs);
  const id = pendingId ?? queueAttempt(tx, { ...step, executor: "inline", createdMs: nowMs });
  if (pendingId) store.attempts.redefineInline.run({ ...step, id });
  const attempt = store.queue.byId.one({ id });
  if (attempt.blockedBy || !admit(tx, run, attempt)) return undefined;
  const token = tx.random.hex(24);
  const deadlineMs = startTimeout(tx, attempt);
  const { project } = run;
  store.leases.grant.run(attempt, { project, token, owner, deadlineMs, isStarted: true, nowMs });
  announceStart(tx, attempt);
  return leaseIdOf(id, token);
}

/** Runs take turns, so that one with a hundred agents does not keep another waiting. */
export function readyLocally(
  context: Tx | Engine,
  { lastServed, remote }: Pick<LocalClaim, "lastServed" | "remote">,
): ReadyAttempt[] {
  const { store: { queue }, onlyRunId: runId } = context;
  const { id: workerId = "", queues = [""] } = remote ?? {};
  const nextAfter = (kind: Attempt["kind"], after: number) =>
    queues.flatMap((name) => queue.nextLocal.get({ kind, queue: name, workerId, after }) ?? [])
      .sort((a, b) => a.runOrdinal - b.runOrdinal)[0];
  const nextOf = (kind: Attempt["kind"]) =>
    runId === undefined
      ? nextAfter(kind, lastServed[kind] ?? 0) ?? nextAfter(kind, 0)
      : queue.nextLocalOfRun.get({ kind, runId });
  const [turn, script] = [nextOf("agent"), nextOf("task")];
  if (turn && (!script || turn.id < script.id) && (remote || hasRoomForTurn(context))) {
    return [turn];
  }
  return script ? [script] : [];
}

/** Oldest run first. */
export function readyFor(store: Store, claim: Claim, limit: number): ReadyAttempt[] {
  const { project, runId } = claim;
  if (runId !== undefined) {
    const run = store.runs.byId.get({ id: runId });
    const wanted = run?.project === project && stepsWanted(claim, run);
    if (!wanted) return [];
    return store.queue.readyInRun.all({ runId, limit })
      .filter(({ nodeId }) => wanted === "all" || wanted(nodeId));
  }
  return [...queuesFor(store, claim)].flatMap((queue) => readyIn(store, claim, queue, limit))
    .sort((a, b) => a.runOrdinal - b.runOrdinal || a.rank - b.rank).slice(0, limit);
}

/** The claim's queues that have ready attempts. It skips over other definitions' queues. */
function* queuesFor(store: Store, { project, definitions }: Claim): Generator<ProjectQueue> {
  const ids = definitions?.map(({ id }) => id).sort();
  let after: Queue = { definitionId: ids?.[0] ?? "", definitionVersion: 0 };
  for (let queue; (queue = store.queue.queueAfter.get({ project, ...after }));) {
    const found = queue.definitionId;
    const wanted = ids ? ids.find((id) => id >= found) : found;
    if (wanted === undefined) return;
    if (wanted === found) yield { project, ...queue };
    after = wanted === found ? queue : { definitionId: wanted, definitionVersion: 0 };
  }
}

function readyIn(store: Store, claim: Claim, queue: ProjectQueue, limit: number): ReadyAttempt[] {
  const wanted = stepsWanted(claim, queue);
  if (!wanted) return [];
  if (wanted === "all") return store.queue.readyIn.all({ ...queue, limit });
  return readyNodes(store, queue).filter(({ nodeId }) => wanted(nodeId))
    .flatMap(({ nodeId }) => store.queue.readyAtNode.all({ ...queue, nodeId, limit })).toArray();
}

/** Unset if the claim does not ask for this version at all. */
export function stepsWanted(
  { definitions }: Pick<Claim, "definitions">,
  { definitionId, definitionVersion }: Queue,
): StepFilter | undefined {
  if (!definitions) return "all";
  const filters: ((nodeId: string) => boolean)[] = [];
  for (const { id, version = definitionVersion, stepsServed } of definitions) {
    if (id !== definitionId || version !== definitionVersion) continue;
    const filter = stepsServed?.(version) ?? "all";
    if (filter === "all") return "all";
    filters.push(filter);
  }
  return filters.length > 0 ? (nodeId) => filters.some((filter) => filter(nodeId)) : undefined;
}

/** One ready attempt of each node that has any, at the cost of one index lookup each. */
export function* readyNodes(store: Store, queue: ProjectQueue): Generator<NodeHead> {
  for (
    let head: NodeHead | undefined;
    (head = store.queue.nodeAfter.get({ ...queue, nodeId: head?.nodeId ?? "" }));
  ) {
    yield head;
  }
}

function grant(
  tx: Tx,
  run: Run,
  ready: ReadyAttempt,
  asked: Claim | LocalClaim,
  admission: Admission,
): Lease {
  const { nowMs } = tx;
  const { id, runId, stepKey } = ready;
  const [claim, own] = "workerId" in asked ? [asked] : [undefined, asked];
  const { processGroup, remote } = own ?? {};
  const owner = claim?.workerId ?? remote?.id;
  const token = tx.random.hex(24);
  const untilMs = claim && nowMs + tx.config.leaseTtlMs;
  const deadlineMs = startTimeout(tx, ready);
  // A reply over HTTP may be lost, so only that worker can say that an at_most_once step has begun.
  const isStarted = !claim || (claim.start === true && ready.effect === "at_least_once");
  const lease = { project: run.project, token, owner, untilMs, deadlineMs, processGroup };
  tx.store.leases.grant.run(ready, { ...lease, ...admission, isStarted, nowMs });
  if (untilMs) setTimer(tx, { runId, stepKey, kind: "lease_expiry", dueMs: untilMs });
  if (owner !== undefined) recordStep(tx, ready, "step_leased", { worker_id: owner });
  const attempt = isStarted ? { ...ready, startedMs: nowMs } : ready;
  if (isStarted) announceStart(tx, attempt);
  if (run.cursor?.hasMoreToOffer) {
    tx.deferred.push(() => tellForm(tx, runId, { kind: "item_taken" }));
  }
  if (ready.filesOwner !== undefined) {
    if (remote) tx.store.queue.place.run({ ...ready, workerId: remote.id });
    const worktree = { runId, agentId: ready.filesOwner };
    tx.store.worktrees.moveTo.run({ ...worktree, holder: owner ?? "", arrival: id });
  }
  return { id: leaseIdOf(id, token), run, attempt, claim, expiresMs: untilMs, ...admission };
}

/** Time in the queue is not the step's, so its timeout counts only from its lease. */
function startTimeout(tx: Tx, { runId, stepKey, timeoutMs }: ReadyAttempt): number | undefined {
  const dueMs = timeoutMs && tx.nowMs + timeoutMs;
  if (dueMs) setTimer(tx, { runId, stepKey, kind: "step_timeout", dueMs });
  return dueMs;
}

/** What the user's workers get in a lease of any form. */
export function leaseToWire(
  { id, run, attempt, expiresMs = 0 }: Lease,
  input: Json | undefined,
  state: JsonObject = {},
): WireLease {
  return {
    lease_id: id,
    run_id: run.id,
    project: run.project,
    definition_id: run.definitionId,
    definition_version: run.definitionVersion,
    step_key: attempt.stepKey,
    kind: attempt.kind === "agent" || attempt.kind === "function" ? attempt.kind : "task",
    attempt: attempt.attempt,
    effect: attempt.effect,
    started: attempt.startedMs !== undefined || undefined,
    expires_at: rfc3339(expiresMs),
    deadline_ms: attempt.timeoutMs,
    idempotency_key: sha256(`${run.id}:${attempt.stepKey}`),
    input: input ?? undefined,
    state,
    correlation: run.correlation,
    trace_id: run.traceId,
    span_id: attempt.spanId,
    parent_span_id: run.spanId,
  };
}
