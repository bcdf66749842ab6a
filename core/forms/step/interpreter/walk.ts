// The walker: it moves a step run's cursor from node to node until one has to wait.
//
// `enter` knows what each kind of node writes on arrival, and `endings.ts` what follows when an
// attempt ends. Both answer with a `Next`, and only this file moves the cursor.

import { parseInstant } from "../../../base/duration.ts";
import { DataError } from "../../../base/expressions/data_error.ts";
import { textOf } from "../../../base/json.ts";
import { MAX_NAME_CHARS } from "../../../base/limits.ts";
import { askQuestion } from "../../../engine/asks/asks.ts";
import { skipStep } from "../../../engine/attempts.ts";
import { endRun } from "../../../engine/endings.ts";
import type { Tx } from "../../../engine/engine.ts";
import { awaitEvent, isAwaitable } from "../../../engine/events.ts";
import { record } from "../../../engine/journal.ts";
import { continueLater } from "../../../engine/timers.ts";
import { sleepUntil } from "../../../engine/waits.ts";
import type { Cursor, Run } from "../../../store/runs.ts";
import { bodyOfRun } from "../definitions.ts";
import { type Body, isWait, type Node, type NodeOf } from "../language/body.ts";
import { resultOf } from "../results.ts";
import { memberAt } from "../step_key.ts";
import { startChild } from "./child.ts";
import { openMembers } from "./members.ts";
import { type Next, ONWARD, type Position, STAY, stepOf } from "./position.ts";
import { RunData } from "./run_data.ts";

/** Past this, a walk through nodes that never wait goes on in a later command. */
const MAX_MOVES_PER_COMMAND = 10_000;
const REPEATED_MOVE_WEIGHT = 50;

/** Lets `decide` say what follows at the run's position, and walks on from there. */
export function walk(tx: Tx, run: Run, decide: (at: Position) => Next): void {
  const body = bodyOfRun(tx.store, run);
  const data = new RunData(tx.store, run);
  let cursor = run.cursor ?? firstCursor(body);
  try {
    for (let step = decide;; step = enter) {
      const node = body.steps[cursor.index];
      if (!node) {
        const output = body.output === undefined ? undefined : data.render(body.output);
        return endRun(tx, run.id, { status: "succeeded", output });
      }
      const next = step({ tx, run, node, cursor, data });
      if (next.kind === "stay") return;
      if (next.kind === "fail") {
        return endRun(tx, run.id, {
          status: "failed",
          error: next.error,
          failedStepKey: next.stepKey,
        });
      }
      cursor = next === ONWARD
        ? moveTo(tx, run, body, cursor.index + 1, 0)
        : moveTo(tx, run, body, cursor.index, (cursor.iteration ?? 0) + 1);
      recordCursor(tx, run.id, cursor);
      // A definition bounds its nodes, but not how often loops and children multiply them.
      tx.moves += cursor.iteration || run.parentId ? REPEATED_MOVE_WEIGHT : 1;
      if (tx.moves > MAX_MOVES_PER_COMMAND && cursor.construct !== "end") {
        return continueLater(tx, run.id);
      }
    }
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    const where = cursor.stepKey === undefined ? "output" : `step "${cursor.stepKey}"`;
    endRun(tx, run.id, {
      status: "failed",
      error: `${where}: ${error.message}`,
      failedStepKey: cursor.stepKey,
    });
  }
}

function moveTo(tx: Tx, run: Run, body: Body, index: number, iteration: number): Cursor {
  const cursor = cursorAt(body.steps[index], index, iteration);
  const { move, setCursor } = tx.store.runs;
  // The run's end, which follows at once, sets the time.
  if (cursor.construct === "end") setCursor.run({ id: run.id, cursor });
  else move.run({ id: run.id, cursor, nowMs: tx.nowMs });
  return cursor;
}

export function firstCursor(body: Body): Cursor {
  return cursorAt(body.steps[0], 0, 0);
}

export function cursorAt(node: Node | undefined, index: number, iteration: number): Cursor {
  if (!node) return { index, construct: "end" };
  if (node.kind !== "loop") return { index, construct: node.kind, stepKey: node.id };
  return { index, construct: node.kind, stepKey: memberAt(node, iteration).stepKey, iteration };
}

export function recordCursor(tx: Tx, runId: string, { index, construct, stepKey }: Cursor): void {
  record(tx, runId, { kind: "run_cursor", payload: { index, construct, step_key: stepKey } });
}

export function enter(at: Position): Next {
  const { tx, node, cursor, data } = at;
  if (!cursor.iteration && !cursor.opening && node.when && !data.holds(node.when)) {
    const kind = node.kind === "agent" ? "agent" : isWait(node) ? "wait" : "task";
    skipStep(tx, {
      ...stepOf(at),
      kind,
      effect: "effect" in node ? node.effect : undefined,
    });
    data.setResult(node.id, resultOf("skipped"));
    return ONWARD;
  }
  switch (node.kind) {
    case "task":
    case "agent":
    case "parallel":
    case "foreach":
    case "loop":
      return openMembers(at);
    case "sleep":
      return sleep(at, tx.nowMs + node.ms);
    case "sleep_until":
      return sleep(at, instantOf(textOf(data.render(node.at))));
    case "wait_event":
      return wait({ ...at, node });
    case "ask":
      return ask({ ...at, node });
    case "subworkflow":
      return startChild({ ...at, node });
  }
}

function sleep(at: Position, dueMs: number): Next {
  sleepUntil(at.tx, stepOf(at), dueMs);
  return STAY;
}

function instantOf(text: string): number {
  const dueMs = parseInstant(text);
  if (dueMs !== undefined) return dueMs;
  const quoted = JSON.stringify(text.slice(0, 100));
  throw new DataError(`at is ${quoted}, not an RFC 3339 time such as 2030-01-31T09:00:00Z`);
}

function ask(at: Position<NodeOf<"ask">>): Next {
  const { tx, node, data } = at;
  const question = textOf(data.render(node.question));
  askQuestion(tx, stepOf(at), { ...node, question, timeoutMs: node.timeout_ms });
  return STAY;
}

function wait(at: Position<NodeOf<"wait_event">>): Next {
  const { tx, node, data } = at;
  const key = textOf(data.render(node.key));
  if (!isAwaitable(key)) {
    throw new DataError(`key is longer than ${MAX_NAME_CHARS} characters, or holds a NUL`);
  }
  const expiresMs = tx.nowMs + node.timeout_ms;
  awaitEvent(
    tx,
    { ...stepOf(at), event: node.event, key, expiresMs },
    node.accept_parked,
  );
  return STAY;
}
