// A task, a parallel, a foreach and a loop's iteration are all one thing: some members for
// workers to run, and a join once the last has ended.

import { DataError } from "../../../base/expressions/data_error.ts";
import { parsePath } from "../../../base/expressions/path.ts";
import { kindOf } from "../../../base/expressions/predicate.ts";
import type { Json, JsonObject } from "../../../base/json.ts";
import { MiB } from "../../../base/limits.ts";
import { fillFanOut } from "../../../engine/admission.ts";
import { completeAttempt, queueAttempt, skipStep } from "../../../engine/attempts.ts";
import { forkInput } from "../../../engine/checkpoints.ts";
import { continueLater } from "../../../engine/timers.ts";
import type { Attempt, NewAttempt, StepOptions } from "../../../store/attempts.ts";
import type { Opening } from "../../../store/runs.ts";
import { isTask, type NodeOf, type Task } from "../language/body.ts";
import { collectItems, iterationKey, iterationsStored, type Result, resultOf } from "../results.ts";
import { type Member, memberAt } from "../step_key.ts";
import { ITERATE, type Next, ONWARD, type Position, STAY, stepOf } from "./position.ts";

/** The most items in a foreach, whatever its `max_items` says. */
const MAX_ITEMS = 100_000;
/** What one command writes of a foreach. The rest follow in later ones, so that requests go on. */
const ITEMS_PER_COMMAND = 500;
const CHARS_PER_COMMAND = 2 * MiB;
/** Skips do not count against `max_steps`, so a loop that only skips needs its own bound. */
const MAX_SKIPPED_ITERATIONS = 10_000;

/** The indexes of the node's members, from `first` up to but not including `end`. */
export function memberRange(at: Position): { first: number; end: number } {
  const { node, cursor: { iteration = 0 } } = at;
  if (node.kind === "foreach") return { first: 0, end: itemsOf({ ...at, node }).length };
  if (node.kind === "parallel") return { first: 0, end: node.branches.length };
  return { first: iteration, end: iteration + 1 };
}

function itemsOf({ node, data }: Position<NodeOf<"foreach">>): Json[] {
  const items = data.reader()(parsePath(node.over) ?? []);
  if (!Array.isArray(items)) {
    throw new DataError(`over (${node.over}) is ${kindOf(items)}, not an array`);
  }
  const most = Math.min(node.max_items, MAX_ITEMS);
  if (items.length > most) {
    const fix = items.length > MAX_ITEMS
      ? `No foreach takes more than ${MAX_ITEMS}, so split the list among several runs`
      : "Raise max_items on the foreach, which is maxItems in the SDK";
    throw new DataError(`${items.length} items are more than max_items allows (${most}). ${fix}`);
  }
  return items;
}

/**
 * Writes an attempt for each member that has not finished. No item of a foreach is offered until
 * all are written, so one that cannot be rendered fails the run before any has had an effect.
 */
export function openMembers(at: Position, isRetry = at.cursor.opening?.isRetry ?? false): Next {
  const { tx, run, node, data, cursor: { opening, ...cursor } } = at;
  if (opening?.isCollecting) return join(at, undefined);
  if (opening) data.resume(opening);
  const { first, end } = memberRange(at);
  const from = opening?.nextIndex ?? first;
  const charsBefore = data.renderedChars;
  // A retry reads each item's last attempt too.
  const maxItems = isRetry ? ITEMS_PER_COMMAND / 2 : ITEMS_PER_COMMAND;
  const isSliceFull = (index: number) =>
    index - from >= maxItems || data.renderedChars - charsBefore >= CHARS_PER_COMMAND;
  let last: Result | undefined;
  let hasQueued = false;
  for (let index = from; index < end; index++) {
    if (node.kind === "foreach" && isSliceFull(index)) {
      return openLater(at, { nextIndex: index, isRetry });
    }
    const member = memberAt(node, index);
    const { task, stepKey } = member;
    const earlier = isRetry &&
      tx.store.attempts.latestOfStep.get({ runId: run.id, stepKey });
    if (earlier && isFinished(task, earlier)) continue;
    const step = { ...stepOf(at), stepKey, kind: task.kind, effect: task.effect, rank: index };
    if (earlier && earlier.lateResult) {
      const { input, takesRunInput, lateResult: { output } } = earlier;
      const id = queueAttempt(tx, { ...step, input, takesRunInput });
      completeAttempt(tx, tx.store.attempts.byId.one({ id }), { output });
      noteResult(at, member, last = resultOf("succeeded", output));
      continue;
    }
    // A task on its own has been through its guard already.
    if (task === node || !task.when || data.holds(task.when, localsOf(at, index))) {
      queueMember(at, member, 0);
      hasQueued = true;
      continue;
    }
    skipStep(tx, step);
    last = resultOf("skipped");
    // A skipped iteration shows in `outputs` with the next, unless it replaces one that failed.
    if (node.kind !== "loop" || earlier) noteResult(at, member, last);
  }
  releaseItems({ ...at, cursor }, 0);
  return hasQueued ? STAY : join(at, last);
}

/** Whether a retry of the run leaves the step alone. It does if `on_error` let the run pass its failure. */
export function isFinished(task: Task, last: Attempt): boolean {
  return !last.error || (task.on_error === "continue" && last.isFinal === true);
}

function openLater(
  { tx, run, cursor, data }: Position,
  place: Pick<Opening, "nextIndex" | "isRetry" | "isCollecting">,
): Next {
  const opening = { ...place, ...data.suspend() };
  tx.store.runs.setCursor.run({ id: run.id, cursor: { ...cursor, opening } });
  continueLater(tx, run.id);
  return STAY;
}

/** `rendered` saves rendering it again. */
export function memberInput(
  at: Position,
  { task, stepKey, index }: Member,
  rendered?: Json,
): Pick<NewAttempt, "input" | "takesRunInput"> {
  const input = rendered ?? forkInput(at.tx.store, at.run, stepKey) ??
    (task.input === undefined ? undefined : at.data.render(task.input, localsOf(at, index)));
  return { input, takesRunInput: task.input === undefined && input === undefined };
}

export function queueMember(at: Position, member: Member, failures: number, input?: Json): void {
  const { task, stepKey, index } = member;
  queueAttempt(at.tx, {
    ...stepOf(at),
    stepKey,
    ...optionsOf(task),
    executor: "worker",
    ...memberInput(at, member, input),
    rank: index,
    blockedBy: at.node.kind === "foreach" ? "fan_out" : undefined,
    failures,
  });
}

/** Keeps `concurrency` items of a foreach active. `freed` have just stopped being so. */
export function releaseItems({ tx, run, node, cursor }: Position, freed: number): void {
  if (node.kind !== "foreach") return;
  fillFanOut(tx, run, cursor, { width: node.concurrency, freed, options: optionsOf(node.body) });
}

export function optionsOf({ kind, effect, step_timeout_ms: timeoutMs, limit }: Task): StepOptions {
  return { kind, effect, timeoutMs, limitName: limit };
}

/** Lets later attempts read how this one came out. A foreach shows nothing until it has ended. */
export function noteResult(
  { node, data }: Position,
  member: Member,
  result: Result,
): void {
  if (isTask(node)) data.setResult(node.id, result);
  if (node.kind === "parallel") data.setResult(member.stepKey, result);
  if (node.kind === "loop") data.setResult(iterationKey(node.id, member.index), result);
}

/** Moves on if no member is live or awaits a retry. `last` is the result of the one just ended. */
export function join(at: Position, last: Result | undefined): Next {
  const { tx: { store }, run: { id: runId }, node, cursor, data } = at;
  if (isTask(node)) return ONWARD;
  if (
    store.attempts.anyActive.get({ runId }) || store.timers.ofKind.get({ runId, kind: "retry" })
  ) return STAY;
  if (node.kind === "loop") {
    const iteration = cursor.iteration ?? 0;
    const stored = iterationsStored(store, runId, node.id);
    if (iteration - stored >= MAX_SKIPPED_ITERATIONS) {
      throw new DataError(
        `${MAX_SKIPPED_ITERATIONS} iterations in a row were skipped. Put the guard on the loop itself`,
      );
    }
    data.showResult(node.body.id, last);
    const isDone = node.until !== undefined &&
      data.holds(node.until, localsOf(at, iteration));
    data.showResult(node.body.id, undefined);
    if (!isDone && iteration + 1 < node.max_iterations) return ITERATE;
    if (stored <= iteration) noteResult(at, memberAt(node, iteration), resultOf("skipped"));
  }
  if (node.kind === "foreach") {
    const result = collectItems(store, runId, node.id, cursor.opening?.isCollecting);
    if (!result) return openLater(at, { nextIndex: 0, isRetry: false, isCollecting: true });
    data.setResult(node.id, result);
  }
  return ONWARD;
}

function localsOf(at: Position, index: number): JsonObject {
  const { node } = at;
  if (node.kind === "foreach") return { item: itemsOf({ ...at, node })[index], index };
  return node.kind === "loop" ? { iter: { index } } : {};
}
