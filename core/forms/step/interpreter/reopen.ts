// What a person's retry does at the node where a step run ended.

import { mayRepeat } from "../../../engine/attempts.ts";
import type { Reopening } from "../../../engine/form.ts";
import { reopenRun } from "../../../engine/runs.ts";
import { isTask } from "../language/body.ts";
import { memberAt } from "../step_key.ts";
import { childEnded } from "./child.ts";
import { enter } from "./enter.ts";
import { isFinished, memberRange, openMembers } from "./members.ts";
import { type Next, type Position, STAY } from "./position.ts";

export function reopen(ended: Position, reopening: Reopening): Next {
  const at = { ...ended, cursor: { ...ended.cursor, released: 0, opening: undefined } };
  const { tx, run: { id: runId }, node } = at;
  const child = node.kind === "subworkflow" &&
    tx.store.runs.childOfStep.get({ runId, stepKey: node.id });
  if (child) {
    if (child.status === "succeeded") return childEnded(at, child);
    reopenRun(tx, child.id, reopening);
    return STAY;
  }

  const hasBegun = tx.store.attempts.latestOfStep.get({ runId, stepKey: node.id }) ??
    ["/", "["].some((mark) =>
      tx.store.attempts.latestOfSteps.get({ runId, prefix: node.id + mark })
    );
  if (!hasBegun || !(isTask(node) || "body" in node || "branches" in node)) return enter(at);
  if (reopening.unknownOutcome !== "repeat") refuseUnknownOutcomes(at);
  return openMembers(at, true);
}

function refuseUnknownOutcomes(at: Position): void {
  const { tx, run: { id: runId }, node } = at;
  const { first, end } = memberRange(at);
  for (let index = first; index < end; index++) {
    const { task, stepKey } = memberAt(node, index);
    if (task.effect !== "at_most_once") continue;
    const last = tx.store.attempts.latestOfStep.get({ runId, stepKey });
    if (!last || last.lateResult || isFinished(task, last)) continue;
    mayRepeat(last, { unknownOutcome: "refuse" });
  }
}
