import { bodyOfRun } from "../forms/step/definitions.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

export type PastSleep = { stepKey: string; fromMs: number; toMs: number };

/** A step run's sleep leaves no attempt, so its times are those of the cursor's coming and going. */
export function pastSleeps(store: Store, run: Run): PastSleep[] {
  if (run.form !== "step") return [];
  const passed = bodyOfRun(store, run).steps.slice(0, run.cursor?.index ?? 0);
  const sleeps = [...passed.entries()].filter(([, { id, kind }]) =>
    (kind === "sleep" || kind === "sleep_until") &&
    !store.attempts.latestOfStep.get({ runId: run.id, stepKey: id })
  );
  if (sleeps.length === 0) return [];
  const arrivals = store.console.arrivals.all({ runId: run.id });
  const arrivedMs = new Map(arrivals.map(({ place, atMs }) => [place, atMs])).set(0, run.createdMs);
  return sleeps.flatMap(([index, { id }]) => {
    const [fromMs, toMs] = [arrivedMs.get(index), arrivedMs.get(index + 1)];
    return fromMs === undefined || toMs === undefined ? [] : { stepKey: id, fromMs, toMs };
  });
}
