import type { Core } from "../core.ts";
import { getStateRun } from "../views/state_run.ts";

/** Deletes an ended state run with its children, files and trace, and logs any file that is left. */
export async function deleteStateRun({ runtime, maintenance, log }: Core, id: string) {
  const left = await maintenance.deleteRun(getStateRun(runtime.engine.store, id));
  const message = `${id} deleted. ${left ?? ""}`.trim();
  log({ level: left ? "warn" : "info", event: "run_deleted", message, fields: { run_id: id } });
}

export function eraseUser({ maintenance }: Core, project: string, userId: string) {
  return maintenance.erase(project, userId);
}
