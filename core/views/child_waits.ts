import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Wait } from "../store/waits.ts";

/** The open waits of the child that a run stands at, of that child's child, and so on down. */
export function childWaits(store: Store, run: Run): { child: Run; wait: Wait }[] {
  const child = store.runs.childOfStep.get({ runId: run.id, stepKey: run.cursor?.stepKey ?? "" });
  if (child?.status !== "running") return [];
  const own = store.waits.ofRun.all({ runId: child.id }).map((wait) => ({ child, wait }));
  return [...own, ...childWaits(store, child)];
}
