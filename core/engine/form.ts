import type { Json } from "../json.ts";
import type { EndStatus, FormName, Run } from "../store/runs.ts";
import type { Timer } from "../store/timers.ts";
import type { Wait } from "../store/waits.ts";
import type { Tx } from "./engine.ts";

/** A form of workflow: the interpreter that the engine tells what has happened to a run. */
export interface Form {
  /** A `sleep` or `retry` timer that the form set has fallen due. */
  timerFired(tx: Tx, run: Run, timer: Timer): void;
  waitClosed(tx: Tx, run: Run, wait: Wait, outcome: WaitOutcome): void;
  /** The run is about to end. What the form journals now comes before `run_ended`. */
  ending(tx: Tx, run: Run, status: EndStatus): void;
  /** A person has resumed the run: queue its unfinished steps. */
  reopened(tx: Tx, run: Run): void;
}

export type WaitOutcome = { kind: "delivered"; payload?: Json } | { kind: "timed_out" };

export type Forms = Partial<Record<FormName, Form>>;

export function formOf(tx: Tx, run: Run): Form {
  const form = tx.forms[run.form];
  if (!form) throw new Error(`This process does not run ${run.form} workflows`);
  return form;
}
