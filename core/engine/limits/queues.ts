// Who gets a shared limit's next place.
//
// A run or an attempt takes all the places that it needs at once, or waits and has none. Those that
// need the same allowances wait in one queue, and the queue waits for one allowance that has no
// room. When that has room again, the queue's first waiter goes on, or the whole queue moves to
// another allowance that has none. So freeing a place costs the same however many wait.

import { sha256 } from "../../base/ids.ts";
import type { Holder, LimitQueue, Need, Waiter } from "../../store/shared_limits.ts";
import type { Tx } from "../engine.ts";
import { setTimer } from "../timers.ts";
import { type Needs, shortageOf } from "./needs.ts";
import { letThrough } from "./places.ts";

/** How many waiters one command admits. A timer goes on with the rest, so that requests get their turn. */
const WAITERS_PER_COMMAND = 200;
/**
 * Two allowances may each be busy whenever the other has room. A waiter that has been sent between
 * them this often keeps the earlier of its places while it waits for a later one.
 */
const MOVES_BEFORE_KEEPING = 4;

export type Request = Needs & Pick<LimitQueue, "nodeKey" | "project">;

/** Takes the places if they are free and nobody is ahead. Otherwise joins the queue, and gives false. */
export function takeOrWait(tx: Tx, holder: Holder, request: Request): boolean {
  const { limitQueues } = tx.store;
  if (request.needs.length === 0) return true;
  const queue = limitQueues.byId.get({ id: queueIdOf(request) });
  const lacking = queue ?? request.needs.find((need) => !isOpenTo(tx, need));
  if (!lacking) {
    takePlaces(tx, holder, request.needs, request.project);
    return true;
  }
  addWaiter(tx, holder, request, lacking, limitQueues.nextPosition.one().position);
  if (!queue) wakeInTime(tx, request.needs.find((need) => need === lacking)!);
  return false;
}

/** During a change of the limits: the holder waits at that position, for what it needs now. */
export function waitAt(tx: Tx, holder: Holder, request: Request, position: number): void {
  const { limitQueues } = tx.store;
  const waiter = limitQueues.waiter.get(holder);
  if (waiter?.queueId === queueIdOf(request) && waiter.position === position) return;
  if (waiter) afterLeaving(tx, limitQueues.deleteWaiter.all(holder));
  // Only those that wait for the same allowance are served in order, and nobody competes for money.
  const awaited = request.needs.find((need) => need.kind !== "usd" || shortageOf(tx, need));
  addWaiter(tx, holder, request, awaited ?? request.needs[0]!, position);
}

/** The caller must call `admitWaiters` for that allowance once it has room. */
function addWaiter(
  { store: { limitQueues } }: Tx,
  holder: Holder,
  request: Request,
  { allowance, limitName }: Pick<Need, "allowance" | "limitName">,
  position: number,
): void {
  const id = queueIdOf(request);
  const queue = limitQueues.byId.get({ id });
  if (!queue) limitQueues.add.run({ ...request, id, allowance, limitName, position });
  else if (position < queue.firstPosition) limitQueues.putFirst.run({ id, position });
  limitQueues.addWaiter.run({ ...holder, queueId: id, position });
}

/** Money has no places: it is only checked. */
export function takePlaces({ store }: Tx, holder: Holder, needs: Need[], project: string): void {
  for (const need of needs) {
    if (need.kind !== "usd") store.limitPlaces.take.run({ ...holder, ...need, project });
  }
}

/** Call once waiters have been deleted. Gives the allowances whose order may have changed. */
export function afterLeaving({ store: { limitQueues }, announce }: Tx, left: Waiter[]): string[] {
  if (left.length > 0) announce("queue_moved");
  return [...new Set(left.map(({ queueId }) => queueId))].map((id) => {
    const { allowance } = limitQueues.byId.one({ id });
    const first = limitQueues.waiters.get({ queueId: id, limit: 1 });
    if (first) limitQueues.setFirst.run({ id, position: first.position });
    else limitQueues.delete.run({ id });
    return allowance;
  });
}

/** Lets waiters through for as long as these allowances have room. */
export function admitWaiters(tx: Tx, allowances: string[]): void {
  if (tx.limitChange.isUnderWay) return;
  const due = new Set(allowances);
  let served = 0;
  // A set's iterator also visits what is added on the way.
  for (const allowance of due) {
    due.delete(allowance);
    const queue = tx.store.limitQueues.waitingFor.get({ allowance, limit: 1 });
    if (!queue || wakeInTime(tx, awaitedBy(queue))) continue;
    if (served++ >= WAITERS_PER_COMMAND) admitAt(tx, allowance, tx.nowMs);
    else for (const next of [allowance, ...admitFirst(tx, queue)]) due.add(next);
  }
}

export function awaitedBy({ needs, allowance }: LimitQueue): Need {
  return needs.find((need) => need.allowance === allowance)!;
}

/** Gives the other allowances that may now have someone to admit. */
function admitFirst(tx: Tx, queue: LimitQueue): string[] {
  const { limitPlaces, limitQueues } = tx.store;
  const { id, needs, fairKey, project } = queue;
  const waiter = limitQueues.waiters.one({ queueId: id, limit: 1 });
  const kept = limitPlaces.ofHolder.all(waiter).map(({ allowance }) => allowance);
  const lacking = needs.find((need) =>
    !kept.includes(need.allowance) && !isOpenTo(tx, need, queue)
  );
  if (kept.length > 0) limitPlaces.free.run(waiter);
  if (lacking) {
    limitQueues.move.run({ id, ...lacking });
    const earlier = needs.slice(0, needs.indexOf(lacking));
    if (queue.moves >= MOVES_BEFORE_KEEPING) takePlaces(tx, waiter, earlier, project);
    return [lacking.allowance, ...kept];
  }
  takePlaces(tx, waiter, needs, project);
  afterLeaving(tx, limitQueues.deleteWaiter.all(waiter));
  if (fairKey) limitQueues.sendToBack.run({ fairKey, ...limitQueues.nextPosition.one() });
  letThrough(tx, waiter);
  return [];
}

/** Whether it has room, and no queue that comes before `queue` waits for it. */
function isOpenTo(tx: Tx, need: Need, queue?: LimitQueue): boolean {
  if (tx.limitChange.isUnderWay || shortageOf(tx, need)) return false;
  const first = tx.store.limitQueues.waitingFor.get({ ...need, limit: 1 });
  if (!first || !queue) return !first;
  return (queue.position - first.position || queue.firstPosition - first.firstPosition) <= 0;
}

/** Whether the allowance has no room. If only time can make some, a timer is set for then. */
function wakeInTime(tx: Tx, need: Need): boolean {
  const shortage = shortageOf(tx, need);
  if (shortage?.untilMs !== undefined) admitAt(tx, need.allowance, shortage.untilMs);
  return shortage !== undefined;
}

function admitAt(tx: Tx, allowance: string, dueMs: number): void {
  setTimer(tx, { kind: "limit", stepKey: allowance, dueMs });
}

function queueIdOf({ needs, fairKey, nodeKey, project }: Request): string {
  const allowances = needs.map(({ allowance }) => allowance);
  return sha256(JSON.stringify([allowances, fairKey, nodeKey, project])).slice(0, 32);
}
