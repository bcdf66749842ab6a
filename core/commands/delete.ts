import type { Core } from "../core.ts";
import { getStateRun } from "../views/state_run.ts";

/** Deletes an ended state run with its children, files and trace, and logs any file that is left. */
export async function deleteStateRun(
  { runtime, maintenance, log }: Core,
  id: string,
): Promise<void> {
  const left = await maintenance.deleteRun(getStateRun(runtime.engine.store, id));
  const message = `${id} deleted. ${left ?? ""}`.trim();
  log({ level: left ? "warn" : "info", event: "run_deleted", message, fields: { run_id: id } });
}

export async function eraseUser({ maintenance, pool }: Core, project: string, userId: string) {
  const { runsErased, runsInFlight, note, ...counts } = await maintenance.erase(project, userId);
  return {
    project,
    ...counts,
    ...{ logs: 0, metrics: 0, feedback: 0 } as const,
    datasets: [],
    deleted: counts.traces + counts.spans + counts.scores,
    ...pool.hasRuns && { runs_erased: runsErased, runs_in_flight: runsInFlight },
    note,
  };
}
