import type { Form } from "../../engine/form.ts";
import { childEnded } from "./interpreter/child.ts";
import { enter } from "./interpreter/enter.ts";
import { onError, ONWARD } from "./interpreter/position.ts";
import { reopen } from "./interpreter/reopen.ts";
import { recordCursor, walk } from "./interpreter/walk.ts";
import { tryAgain, workDone, workFailed } from "./interpreter/work.ts";
import { resultOf } from "./results.ts";
import { startStepRun } from "./start.ts";

/** Step workflows, as the engine sees them. */
export const stepForm: Form = {
  startChild(tx, { parent, stepKey, definitionId: id, pin, input }) {
    startStepRun(
      tx,
      { project: parent.project, id, version: Number(pin) },
      { parent, stepKey },
      input,
    );
  },

  timerFired: (tx, run, timer) =>
    walk(tx, run, (at) => {
      if (timer.kind === "sleep") return ONWARD;
      // A retry of no step is the rest of a walk that was too long for one command.
      return timer.stepKey === ""
        ? enter(at)
        : tryAgain(at, tx.store.attempts.latestOfStep.one(timer), 0);
    }),

  waitClosed: (tx, run, _wait, outcome) =>
    walk(tx, run, ({ node, data }) => {
      if (outcome.kind === "delivered") {
        data.setResult(node.id, resultOf("succeeded", outcome.payload));
        return ONWARD;
      }
      data.setResult(node.id, resultOf("timed_out", undefined, outcome.error));
      return "on_timeout" in node && node.on_timeout === "continue"
        ? ONWARD
        : onError(node, outcome.error);
    }),

  childEnded: (tx, run, child) => walk(tx, run, (at) => childEnded(at, child)),
  workDone: (tx, run, attempt, output) => walk(tx, run, (at) => workDone(at, attempt, output)),
  workFailed: (tx, run, attempt, failure) =>
    walk(tx, run, (at) => workFailed(at, attempt, failure)),

  ending(tx, { id, cursor }) {
    if (cursor && cursor.construct !== "end") {
      recordCursor(tx, id, { index: cursor.index, construct: "end" });
    }
  },

  reopened: (tx, run, reopening) => walk(tx, run, (at) => reopen(at, reopening)),
};
