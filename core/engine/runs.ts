import { RaylineError } from "../errors.ts";
import type { Json } from "../json.ts";
import type { EndStatus, NewRun, Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import { formOf } from "./form.ts";
import { record } from "./journal.ts";

export interface Ending {
  status: EndStatus;
  output?: Json;
  error?: string;
}

export function getRun(store: Store, id: string): Run {
  const run = store.runs.byId.get({ id });
  if (!run) throw runNotFound(id);
  return run;
}

export function runNotFound(id: string): RaylineError {
  return new RaylineError({ code: "not_found", message: `run "${id}" not found` });
}

export function createRun(tx: Tx, fields: NewRun, input: Json | undefined): Run {
  const run = tx.store.runs.insert.one({ ...fields, nowMs: tx.nowMs });
  if (input !== undefined) {
    tx.store.runValues.set.run({ runId: run.id, name: "input", value: input });
  }
  record(tx, run.id, { kind: "run_started", payload: { definition_id: run.definitionId } });
  return run;
}

/** An ended run holds nothing: no timer, no wait and no live attempt. */
export function endRun(tx: Tx, runId: string, { status, output, error }: Ending): void {
  const { store, nowMs } = tx;
  const run = getRun(store, runId);
  if (run.status !== "running") return;
  formOf(tx, run).ending(tx, run, status);
  const cancelled = { class: "cancelled", message: `run ${status.replace("_", " ")}` };
  store.attempts.failAllLive.run({ runId, error: cancelled, nowMs });
  store.waits.deleteOfRun.run({ runId });
  store.timers.deleteOfRun.run({ runId });
  store.runs.end.run({ id: runId, status, error, nowMs });
  if (output !== undefined) store.runValues.set.run({ runId, name: "output", value: output });
  record(tx, runId, { kind: "run_ended", payload: { status, error } });
  tx.announce(`ended:${runId}`);
}

export function cancelRun(tx: Tx, runId: string): void {
  endRun(tx, runId, { status: "cancelled", error: "run cancelled" });
}

/** Resume and retry: the run goes on under the same id, at its unfinished steps. */
export function reopenRun(tx: Tx, runId: string): void {
  const { status } = getRun(tx.store, runId);
  if (status === "succeeded") {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" has already completed`,
      hint: "Start a new run instead",
    });
  }
  tx.store.runs.reopen.run({ id: runId, nowMs: tx.nowMs });
  record(tx, runId, { kind: "run_reopened", payload: { previous_status: status } });
  const run = getRun(tx.store, runId);
  formOf(tx, run).reopened(tx, run);
}
