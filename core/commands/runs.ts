import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { Core } from "../core.ts";
import { cancelRun, itemsEnded } from "../engine/endings.ts";
import { getRun } from "../engine/runs.ts";
import { statusOf } from "../views/state_run.ts";

/**
 * Cancels a run and its descendants, and waits for their local steps to die. It does not wait for a
 * clean-up, which `isForced` stops.
 */
export async function cancel(
  core: Core,
  id: string,
  { by, isForced, ifEnded }: { by: Actor; isForced?: boolean; ifEnded?: "refuse" },
): Promise<void> {
  const ended = await core.runtime.engine.command((tx) => {
    const run = getRun(tx.store, id);
    if (run.status !== "running" && ifEnded === "refuse") {
      const message = `run "${id}" has already ended: it is ${statusOf(tx.store, run)}`;
      throw new RaylineError({ code: "conflict", message });
    }
    cancelRun(tx, id, isForced, by.name);
    return new Set(tx.recorded.map(({ runId }) => runId));
  });
  await Promise.all([...ended].map((runId) => stepsEnded(core.runtime, runId)));
}

export function stepsEnded({ engine, worker }: Core["runtime"], runId: string): Promise<unknown> {
  return Promise.all([worker.stepsEnded(runId), itemsEnded(engine, runId)]);
}

/** Deletes an ended run with its children, files and trace, and logs any file that is left. */
export async function deleteRun({ runtime, maintenance, log }: Core, id: string) {
  const left = await maintenance.deleteRun(getRun(runtime.engine.store, id));
  const message = `${id} deleted. ${left ?? ""}`.trim();
  log({ level: left ? "warn" : "info", event: "run_deleted", message, fields: { run_id: id } });
}

export function eraseUser({ maintenance }: Core, project: string, userId: string) {
  return maintenance.erase(project, userId);
}
