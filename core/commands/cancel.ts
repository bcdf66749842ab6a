import { RaylineError } from "../base/errors.ts";
import type { Core } from "../core.ts";
import { cancelRun, getRun } from "../engine/runs.ts";
import { statusOf } from "../views/state_run.ts";

/** Cancels a run and its descendants, and waits for their local steps to die. */
export async function cancel(
  core: Core,
  id: string,
  ifEnded: "ignore" | "refuse" = "ignore",
): Promise<void> {
  const { engine, worker } = core.runtime;
  const ended = await engine.command((tx) => {
    const run = getRun(tx.store, id);
    if (run.status !== "running" && ifEnded === "refuse") {
      const message = `run "${id}" has already ended: it is ${statusOf(tx.store, run)}`;
      throw new RaylineError({ code: "conflict", message });
    }
    cancelRun(tx, id);
    return new Set(tx.recorded.map(({ runId }) => runId));
  });
  await Promise.all([...ended].map((runId) => worker.stepsEnded(runId)));
}
