// A task, a parallel, a foreach and a loop's iteration are all one thing: some members for
// workers to run, and a join once the last has ended.

import { queueAttempt, skipStep } from "../../engine/attempts.ts";
import type { Json, JsonObject } from "../../json.ts";
import { isTask, type NodeOf } from "../language/body.ts";
import { parsePath } from "../language/path.ts";
import { kindOf } from "../language/predicate.ts";
import { Unworkable } from "../language/unworkable.ts";
import { gatherItems, type Result, resultOf } from "../results.ts";
import { type Member, memberAt } from "../step_key.ts";
import { ITERATE, type Next, ONWARD, type Position, STAY } from "./position.ts";

/** A foreach writes all its attempts in one transaction, whatever its `max_items` says. */
const MAX_ITEMS = 100_000;
/** No ceiling counts a skip, so nothing else would end such a loop. */
const MAX_SKIPPED_ITERATIONS = 10_000;

export function memberIndexes(at: Position): Iterable<number> {
  const { node, cursor } = at;
  if (node.kind === "foreach") return itemsOf({ ...at, node }).keys();
  return node.kind === "parallel" ? node.branches.keys() : [cursor.iteration ?? 0];
}

function itemsOf({ node, data }: Position<NodeOf<"foreach">>): Json[] {
  const items = data.reader()(parsePath(node.over) ?? []);
  if (!Array.isArray(items)) {
    throw new Unworkable(`over (${node.over}) is ${kindOf(items)}, not an array`);
  }
  const most = Math.min(node.max_items, MAX_ITEMS);
  if (items.length > most) {
    throw new Unworkable(`${items.length} items are more than max_items allows (${most})`);
  }
  return items;
}

export function openMembers(at: Position, indexes: Iterable<number>): Next {
  const { tx, run, node, data } = at;
  let last: Result | undefined;
  let hasQueued = false;
  for (const index of indexes) {
    const member = memberAt(node, index);
    const { task, stepKey } = member;
    // A task on its own has been through its guard already.
    if (task === node || !task.when || data.holds(task.when, localsOf(at, index))) {
      queueMember(at, member, 0);
      hasQueued = true;
      continue;
    }
    skipStep(tx, { runId: run.id, stepKey, kind: task.kind, effect: task.effect, rank: index });
    noteResult(at, member, last = resultOf("skipped"));
  }
  releaseItems(at, 0);
  return hasQueued ? STAY : join(at, last);
}

export function queueMember(
  at: Position,
  { task, stepKey, index }: Member,
  failures: number,
): void {
  const { tx, run, node, data } = at;
  const isItem = node.kind === "foreach";
  const timeoutMs = task.step_timeout_ms;
  queueAttempt(tx, {
    runId: run.id,
    stepKey,
    kind: task.kind,
    effect: task.effect,
    executor: "worker",
    input: task.input === undefined ? undefined : data.render(task.input, localsOf(at, index)),
    takesRunInput: task.input === undefined,
    rank: index,
    isHeld: isItem,
    failures,
    timeoutMs,
    deadlineMs: isItem ? undefined : timeoutMs && tx.nowMs + timeoutMs,
  });
}

/** Keeps a foreach's lowest `concurrency` items on offer, after `freed` have left their places. */
export function releaseItems({ tx, run, node, cursor }: Position, freed: number): void {
  if (node.kind !== "foreach") return;
  const kept = (cursor.released ?? 0) - freed;
  const more = tx.store.attempts.release.count({ runId: run.id, limit: node.concurrency - kept });
  tx.store.runs.setCursor.run({ id: run.id, cursor: { ...cursor, released: kept + more } });
  if (more > 0) tx.announce(`work:${run.project}`);
}

/** Lets later attempts read how this one came out. A foreach shows nothing until it has ended. */
export function noteResult(
  { tx, run, node, data }: Position,
  member: Member,
  result: Result,
): void {
  if (isTask(node)) data.setResult(node.id, result);
  if (node.kind === "parallel") data.setResult(member.stepKey, result);
  // A skipped iteration is gathered with the next, so that skipping many stays linear.
  if (node.kind === "loop" && result.status !== "skipped") {
    data.setResult(node.id, gatherItems(tx.store, run.id, node.id));
  }
}

/** Moves on if no member is live or awaits a retry. `last` is the result of the one just ended. */
export function join(at: Position, last: Result | undefined): Next {
  const { tx: { store }, run: { id: runId }, node, cursor, data } = at;
  if (isTask(node)) return ONWARD;
  if (
    store.attempts.anyLive.get({ runId }) || store.timers.anyOfKind.get({ runId, kind: "retry" })
  ) return STAY;
  if (node.kind === "loop") {
    const iteration = cursor.iteration ?? 0;
    const { outputs = [] } = data.result(node.id) as { outputs?: Json[] } ?? {};
    if (iteration - outputs.length >= MAX_SKIPPED_ITERATIONS) {
      throw new Unworkable(
        `${MAX_SKIPPED_ITERATIONS} iterations in a row were skipped. Put the guard on the loop itself`,
      );
    }
    data.showResult(node.body.id, last);
    const isDone = node.until !== undefined &&
      data.holds(node.until, localsOf(at, iteration));
    data.showResult(node.body.id, undefined);
    if (!isDone && iteration + 1 < node.max_iterations) return ITERATE;
  }
  if ("body" in node) data.setResult(node.id, gatherItems(store, runId, node.id));
  return ONWARD;
}

function localsOf(at: Position, index: number): JsonObject {
  const { node } = at;
  if (node.kind === "foreach") return { item: itemsOf({ ...at, node })[index], index };
  return node.kind === "loop" ? { iter: { index } } : {};
}
