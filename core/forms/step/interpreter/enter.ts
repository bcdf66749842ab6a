// What each kind of node writes when the cursor arrives at it.

import { parseInstant } from "../../../base/duration.ts";
import { textOf } from "../../../base/json.ts";
import { MAX_NAME_CHARS } from "../../../base/limits.ts";
import { skipStep } from "../../../engine/attempts.ts";
import { awaitEvent, isAwaitable } from "../../../engine/events.ts";
import { sleepUntil } from "../../../engine/waits.ts";
import type { NodeOf } from "../language/body.ts";
import { RunError } from "../language/run_error.ts";
import { resultOf } from "../results.ts";
import { startChild } from "./child.ts";
import { openMembers } from "./members.ts";
import { type Next, ONWARD, type Position, STAY, stepOf } from "./position.ts";

export function enter(at: Position): Next {
  const { tx, node, cursor, data } = at;
  if (!cursor.iteration && !cursor.opening && node.when && !data.holds(node.when)) {
    const kind = node.kind === "agent" ? "agent" : node.kind === "wait_event" ? "wait" : "task";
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
  throw new RunError(`at is ${quoted}, not an RFC 3339 time such as 2030-01-31T09:00:00Z`);
}

function wait(at: Position<NodeOf<"wait_event">>): Next {
  const { tx, node, data } = at;
  const key = textOf(data.render(node.key));
  if (!isAwaitable(key)) {
    throw new RunError(`key is longer than ${MAX_NAME_CHARS} characters, or holds a NUL`);
  }
  const expiresMs = tx.nowMs + node.timeout_ms;
  awaitEvent(
    tx,
    { ...stepOf(at), event: node.event, key, expiresMs },
    node.accept_parked,
  );
  return STAY;
}
