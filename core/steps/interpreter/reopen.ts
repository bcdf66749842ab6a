// What a person's retry does at the node where a step run ended.

import { mayHaveActed } from "../../engine/attempts.ts";
import { outcomeUnknown, type Reopening } from "../../engine/form.ts";
import { reopenRun } from "../../engine/runs.ts";
import type { Attempt } from "../../store/attempts.ts";
import { isTask, type Task } from "../language/body.ts";
import { memberAt } from "../step_key.ts";
import { childEnded } from "./child.ts";
import { enter } from "./enter.ts";
import { memberIndexes, openMembers } from "./members.ts";
import { type Next, type Position, STAY } from "./position.ts";
import { verdictOn } from "./verdict.ts";

export function reopen(ended: Position, reopening: Reopening): Next {
  const at = { ...ended, cursor: { ...ended.cursor, released: 0 } };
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
  const unfinished = [...memberIndexes(at)].filter((index) => {
    const { task, stepKey } = memberAt(node, index);
    const last = tx.store.attempts.latestOfStep.get({ runId, stepKey });
    if (last && isFinished(at, task, last)) return false;
    const isUnknown = last && mayHaveActed(last) && !last.isEndedByLease;
    if (isUnknown && reopening.unknownOutcome !== "repeat") throw outcomeUnknown(stepKey);
    return true;
  });
  return openMembers(at, unfinished);
}

/** A failure that the run was told to pass over is as finished as a success. */
function isFinished({ tx }: Position, task: Task, last: Attempt): boolean {
  if (!last.error) return true;
  if (task.on_error === "fail_run" || !(last.isEndedByLease || last.status === "timed_out")) {
    return false;
  }
  const failure = {
    cause: last.isEndedByLease ? "reported" : "timed_out",
    error: last.error,
  } as const;
  return verdictOn(task, { ...last, failures: last.failures - 1 }, failure, tx.tuning).kind ===
    "final";
}
