import { presentOf } from "../../core/views/present.ts";
import { type Run, RUN_STATUSES } from "../../core/store/runs.ts";
import type { Store } from "../../core/store/store.ts";
import type { Daemon } from "../daemon.ts";
import { runHeadToWire } from "./run.ts";

/** A run without its payloads, and with its present. */
export function summaryToWire(
  { runtime: { engine: { store, clock } }, sightings }: Daemon,
  run: Run,
) {
  return {
    ...runHeadToWire(run),
    present: presentOf(
      store,
      run,
      (run, stepKey) => sightings.hasWorker(run, stepKey, clock.nowMs()),
    ),
  };
}

export function countsToWire(
  store: Store,
  project: string,
  definitionId?: string,
): Record<string, number> {
  const counts = store.console.counts.all({ project, definitionId });
  return Object.fromEntries(
    RUN_STATUSES.map((status) => [status, counts.find((row) => row.status === status)?.count ?? 0]),
  );
}
