// When runs and attempts ask for their places in shared limits, and when they give them back.
//
//   a run        from its start or retry until its end, clean-up included. While it waits for
//                them, its attempts and its children's are blocked, and ask for nothing
//   an attempt   from when nothing else blocks it until its end, but not while it waits for a person
//
// A clean-up needs none. With no limits in the config, nothing here touches the store.

import { limitProblem } from "../../base/shared_limits.ts";
import type { ProjectQueue } from "../../store/queue.ts";
import type { Run } from "../../store/runs.ts";
import type { Holder, LimitedAttempt, Waiter } from "../../store/shared_limits.ts";
import type { Store } from "../../store/store.ts";
import { requestOf } from "../asks/permissions.ts";
import { announceWork } from "../attempts.ts";
import type { Tx } from "../engine.ts";
import { tellForm } from "../form.ts";
import { getRun, runningChildren } from "../runs.ts";
import { setTimer } from "../timers.ts";
import { limitOf, lineageOf, needsOfAttempt, needsOfRun, shortageOf } from "./needs.ts";
import {
  admitWaiters,
  afterLeaving,
  type Request,
  takeOrWait,
  takePlaces,
  waitAt,
} from "./queues.ts";

/** Added to an attempt's id, it gives a position before all that a queue ever hands out. */
const FRONT = -(2 ** 52);

/** What some worker must serve: a node of a version, or a queue of `ray worker`. */
export type WorkerNode = ProjectQueue & { nodeId: string } | { queue: string };

export function hasLimits({ config }: Pick<Tx, "config">): boolean {
  return config.limits.length > 0;
}

/**
 * For a step that is known only once it is reached: why it cannot join the limit that it names.
 * A run that is older than the config is excused, since the limit may have been removed under it.
 */
export function refusalOfName({ store, config }: Tx, run: Run, name: string): string | undefined {
  const problem = limitProblem(config.limits, name);
  if (!problem || run.ordinal <= store.limitQueues.state.one().lastOlderOrdinal) return undefined;
  return `${problem.cause}. ${problem.fix}`;
}

/** Whether a limit covers the run's steps even if they name none. */
export function limitsAllSteps(tx: Tx, run: Run): boolean {
  return hasLimits(tx) &&
    needsOfAttempt(tx, lineageOf(tx.store, run), { kind: "task" }).needs.length > 0;
}

/** For a run that has just been created or reopened, or whose parent has just got its places. */
export function enterRun(tx: Tx, runId: string): void {
  if (!hasLimits(tx)) return;
  const lineage = lineageOf(tx.store, getRun(tx.store, runId));
  const hasAsked = tx.store.limitPlaces.ofHolder.get({ runId }) ?? queuedRunOf(tx.store, lineage);
  if (!hasAsked && !isInCleanup(lineage)) {
    takeOrWait(tx, { runId }, requestOfRun(tx, lineage));
  }
  updateTimeouts(tx, lineage);
}

/** For a run whose timeout has just been set again. */
export function holdTimeoutIfWaiting(tx: Tx, runId: string): void {
  if (hasLimits(tx)) updateTimeouts(tx, lineageOf(tx.store, getRun(tx.store, runId)));
}

/** For an attempt that nothing else blocks, or a turn that may go on. Gives false if it must wait. */
export function enterAttempt(tx: Tx, id: number): boolean {
  if (!hasLimits(tx)) return true;
  const { store } = tx;
  const attempt = store.limitQueues.attempt.one({ id });
  const lineage = lineageOf(store, getRun(store, attempt.runId));
  const mayGo = isInCleanup(lineage) || (!queuedRunOf(store, lineage) &&
    takeOrWait(tx, holderOf(attempt), requestOfAttempt(tx, lineage, attempt)));
  setBlocked(tx, attempt, !mayGo);
  updateTimeouts(tx, lineage);
  return mayGo;
}

/** At a lease. Money may have run out since the attempt got its places, or it may have lost them. */
export function startAttempt(tx: Tx, run: Run, id: number): boolean {
  if (!hasLimits(tx)) return true;
  const { store: { limitPlaces, limitQueues }, nowMs } = tx;
  const lineage = lineageOf(tx.store, run);
  if (isInCleanup(lineage)) return true;
  const attempt = limitQueues.attempt.one({ id });
  const holder = holderOf(attempt);
  const { needs, nodeKey } = requestOfAttempt(tx, lineage, attempt);
  if (tx.limitChange.isUnderWay && needs.length > 0) {
    reassignAttempt(tx, lineage, attempt);
    updateTimeouts(tx, lineage);
    return false;
  }
  const lacks = needs.some((need) =>
    need.kind === "usd" ? shortageOf(tx, need) : !limitPlaces.ofHolder.get(holder)
  );
  if (lacks) {
    if (nodeKey) setServed(tx, nodeKey);
    releasePlaces(tx, holder);
    if (!enterAttempt(tx, id)) return false;
  }
  for (const need of needs.filter(({ kind }) => kind === "rate")) {
    limitPlaces.freeOne.run({ ...holder, ...need });
    limitPlaces.forgetStarts.run({ ...need, upToMs: nowMs - limitOf(tx, need).rate!.windowMs });
    limitPlaces.addStart.run({ ...need, project: run.project, nowMs });
    // Only now is it known when this start leaves the window.
    admitWaiters(tx, [need.allowance]);
  }
  return true;
}

/** Frees the holder's places, and takes it out of its queue. */
export function releasePlaces(tx: Tx, holder: Holder): void {
  if (!hasLimits(tx)) return;
  const { limitPlaces, limitQueues } = tx.store;
  afterFreeing(tx, limitPlaces.free.all(holder), limitQueues.deleteWaiter.all(holder));
}

/** For a run whose attempts have all been cut off. The run keeps its own places, if it has them. */
export function releasePlacesOfSteps(tx: Tx, runId: string): void {
  if (!hasLimits(tx)) return;
  const { limitPlaces, limitQueues } = tx.store;
  const left = limitQueues.deleteWaitersOfRun.all({ runId });
  afterFreeing(tx, limitPlaces.freeOfSteps.all({ runId }), left);
}

/** For a run that has been moved, whose steps may name other limits and need other workers. */
export function reenterPending(tx: Tx, runId: string): void {
  if (!hasLimits(tx)) return;
  for (const attempt of tx.store.limitQueues.attemptsOfRun.all({ runId })) {
    if (attempt.status !== "pending") continue;
    releasePlaces(tx, holderOf(attempt));
    enterAttempt(tx, attempt.id);
  }
}

/** The waiter has got its places. */
export function letThrough(tx: Tx, { runId, attemptId }: Holder): void {
  const { store } = tx;
  const run = getRun(store, runId);
  if (attemptId === undefined) resumeTree(tx, run);
  else setBlocked(tx, store.limitQueues.attempt.one({ id: attemptId }), false);
  updateTimeouts(tx, lineageOf(store, run));
}

/** The waiter that keeps the whole run from starting: its own, or an ancestor's. */
export function queuedRunOf(store: Store, lineage: Run[]): Waiter | undefined {
  return lineage.values().map(({ id }) => store.limitQueues.waiter.get({ runId: id }))
    .find(Boolean);
}

/**
 * Steps that no worker serves must not keep places from those that could run. The ready ones give
 * theirs up and ask again when they are claimed, and the others are passed over until then.
 */
export function setUnserved(tx: Tx, node: WorkerNode): void {
  const { limitPlaces, limitQueues } = tx.store;
  const queues = nodeKeysOf(node)
    .flatMap((nodeKey) => limitQueues.setUnserved.all({ nodeKey, isUnserved: true }));
  const firsts = queues.map(({ id }) => limitQueues.waiters.one({ queueId: id, limit: 1 }));
  const ready = "queue" in node
    ? limitPlaces.holdersInQueue.all(node)
    : limitPlaces.holdersAtNode.all(node);
  const holders = [...ready, ...firsts];
  afterFreeing(tx, holders.flatMap((holder) => limitPlaces.free.all(holder)), []);
}

export function setServed(tx: Tx, nodeKey: string): void {
  const queues = tx.store.limitQueues.setUnserved.all({ nodeKey, isUnserved: false });
  admitWaiters(tx, queues.map(({ allowance }) => allowance));
}

/** The node's own key, and that of the steps which its version's function runs inline. */
export function nodeKeysOf(node: WorkerNode): string[] {
  if ("queue" in node) return [node.queue];
  return [nodeKeyOf(node), nodeKeyOf({ ...node, nodeId: undefined })];
}

function nodeKeyOf(
  { project, definitionId, definitionVersion, nodeId }: ProjectQueue & { nodeId?: string },
): string {
  return JSON.stringify([project, definitionId, definitionVersion, nodeId]);
}

/**
 * During a change of the limits: the run and its attempts give up their places and ask for those
 * that they need now. Doing it twice changes nothing. Gives their number.
 */
export function reassignPlaces(tx: Tx, run: Run): number {
  const { store } = tx;
  const { limitPlaces, limitQueues } = store;
  const holder = { runId: run.id };
  const lineage = lineageOf(store, run);
  const request = requestOfRun(tx, lineage);
  const hadPlaces = limitPlaces.free.all(holder).length > 0;
  const waiter = limitQueues.waiter.get(holder);
  if (waiter && request.needs.length > 0) waitAt(tx, holder, request, waiter.position);
  else if (waiter) releaseQueuedRun(tx, lineage, waiter);
  if (waiter || queuedRunOf(store, lineage.slice(1))) return 1;

  // A run is live until its clean-up is over. Only a child that a clean-up has started needs none.
  const isLive = hadPlaces || run.ending || !isInCleanup(lineage);
  if (isLive) takePlaces(tx, holder, request.needs, run.project);
  const attempts = isInCleanup(lineage) ? [] : limitQueues.attemptsOfRun.all(holder);
  for (const attempt of attempts) reassignAttempt(tx, lineage, attempt);
  updateTimeouts(tx, lineage);
  return 1 + attempts.length;
}

/** No limit on runs holds it any more. If its first step must wait, that takes over its position. */
function releaseQueuedRun(tx: Tx, lineage: Run[], waiter: Waiter): void {
  const { limitQueues } = tx.store;
  afterLeaving(tx, limitQueues.deleteWaiter.all(waiter));
  letThrough(tx, waiter);
  const id = limitQueues.anyWaiterOfRun.get(waiter)?.attemptId;
  if (id === undefined) return;
  const attempt = limitQueues.attempt.one({ id });
  waitAt(tx, holderOf(attempt), requestOfAttempt(tx, lineage, attempt), waiter.position);
}

/** One that has begun takes its places, room or not. One that was ready waits ahead of all others. */
function reassignAttempt(tx: Tx, lineage: Run[], attempt: LimitedAttempt): void {
  const { store } = tx;
  const { limitPlaces, limitQueues } = store;
  const [holder, request] = [holderOf(attempt), requestOfAttempt(tx, lineage, attempt)];
  limitPlaces.free.run(holder);
  const waiter = limitQueues.waiter.get(holder);
  if (!waiter && attempt.status !== "pending") {
    // Once it is answered, the turn goes on as soon as its worker asks.
    const permission = requestOf(store, store.attempts.byId.one(attempt));
    const waitsForPerson = permission && !permission.answer;
    if (!waitsForPerson) takePlaces(tx, holder, request.needs, request.project);
    return;
  }
  const mustWait = request.needs.length > 0;
  if (mustWait) waitAt(tx, holder, request, waiter?.position ?? FRONT + attempt.id);
  else if (waiter) afterLeaving(tx, limitQueues.deleteWaiter.all(holder));
  setBlocked(tx, attempt, mustWait);
}

function resumeTree(tx: Tx, run: Run): void {
  const { store } = tx;
  for (const attempt of store.limitQueues.attemptsOfRun.all({ runId: run.id })) {
    // The last limit may just have been removed from the config.
    if (hasLimits(tx)) enterAttempt(tx, attempt.id);
    else setBlocked(tx, attempt, false);
  }
  for (const child of runningChildren(store, run)) {
    enterRun(tx, child.id);
    if (!store.limitQueues.waiter.get({ runId: child.id })) resumeTree(tx, child);
  }
}

function afterFreeing(tx: Tx, freed: { allowance: string }[], left: Waiter[]): void {
  admitWaiters(tx, [...afterLeaving(tx, left), ...freed.map(({ allowance }) => allowance)]);
  if (left[0]) updateTimeouts(tx, lineageOf(tx.store, getRun(tx.store, left[0].runId)));
}

function setBlocked(tx: Tx, attempt: LimitedAttempt, isBlocked: boolean): void {
  const { id, runId, status, executor, blockedBy } = attempt;
  // A turn that waited for a person is told the answer only once it has its places again.
  if (status !== "pending") return tx.announce(`control:${runId}`);
  if (isBlocked === (blockedBy === "limit")) return;
  tx.store.queue.block.run({ id, blocker: isBlocked ? "limit" : undefined });
  tx.announce(`amended:${runId}`);
  if (isBlocked) return;
  if (executor !== "inline") return announceWork(tx, getRun(tx.store, runId), executor!);
  // The form may be in the middle of asking for this very step.
  tx.deferred.push(() => {
    const now = tx.store.attempts.byId.one({ id });
    if (now.status !== "pending" || now.blockedBy) return;
    tellForm(tx, runId, { kind: "admitted", attempt: now });
  });
}

/** A run's timeout stands still while a limit holds the run, one of its steps or one of its children. */
function updateTimeouts(tx: Tx, runs: Run[]): void {
  const { store, nowMs } = tx;
  const waits = (run: Run): boolean =>
    store.limitQueues.anyWaiterOfRun.get({ runId: run.id }) !== undefined ||
    runningChildren(store, run).some(waits);
  for (const { id } of runs.filter(({ deadlineMs }) => deadlineMs !== undefined)) {
    const run = getRun(store, id);
    const { deadlineMs, heldSinceMs, status } = run;
    if (deadlineMs === undefined || status !== "running") continue;
    const isHeld = waits(run) || queuedRunOf(store, lineageOf(store, run)) !== undefined;
    if (isHeld === (heldSinceMs !== undefined)) continue;
    const timer = { runId: id, stepKey: "", kind: "run_timeout" } as const;
    const dueMs = deadlineMs + nowMs - (heldSinceMs ?? nowMs);
    store.runs.setHeld.run({ id, deadlineMs: dueMs, heldSinceMs: isHeld ? nowMs : undefined });
    if (isHeld) store.timers.delete.run(timer);
    else setTimer(tx, { ...timer, dueMs });
  }
}

/** A clean-up, or a child that it has started. */
export function isInCleanup(lineage: Run[]): boolean {
  return lineage.some(({ ending }) => ending);
}

function holderOf({ id, runId }: LimitedAttempt): Holder {
  return { runId, attemptId: id };
}

function requestOfRun(tx: Tx, lineage: Run[]): Request {
  return { ...needsOfRun(tx, lineage), project: lineage[0]!.project };
}

/** An attempt that has already started counts against no rate, and needs no new worker. */
function requestOfAttempt(tx: Tx, lineage: Run[], attempt: LimitedAttempt): Request {
  const { needs, fairKey } = needsOfAttempt(tx, lineage, attempt);
  const { status, executor, nodeId, queue } = attempt;
  const [run] = lineage as [Run];
  const isPending = status === "pending";
  const nodeKey = executor === "local"
    ? queue || undefined
    : nodeKeyOf({ ...run, nodeId: executor === "worker" ? nodeId : undefined });
  return {
    needs: needs.filter(({ kind }) => isPending || kind !== "rate"),
    fairKey,
    nodeKey: isPending ? nodeKey : undefined,
    project: run.project,
  };
}
