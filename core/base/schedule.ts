import { Cron } from "croner";
import { sha256 } from "./ids.ts";
import { canonicalJson, type Json } from "./json.ts";

/** A `[[schedule]]` table of the config. */
export interface Schedule {
  workflow: string;
  cron: string;
  /** Unset is the machine's. */
  timezone?: string;
  project?: string;
  input?: Json;
  overlap?: "skip" | "allow";
  catch_up?: boolean;
}

/** Changing when or what a schedule starts makes it a new one, with nothing to catch up on. */
export function keyOf({ workflow, cron, timezone, project, input }: Schedule): string {
  return sha256(canonicalJson({ workflow, cron, timezone, project, input })).slice(0, 16);
}

/** The first due time after `afterMs`. Throws for a bad line or zone. */
export function nextDueMs(
  { cron, timezone }: Pick<Schedule, "cron" | "timezone">,
  afterMs: number,
): number | undefined {
  const times = new Cron(cron, { timezone });
  // In the hour that repeats when clocks go back, the library may answer with a time that is past.
  for (let fromMs = afterMs;; fromMs += 60_000) {
    const dueMs = times.nextRun(new Date(fromMs))?.getTime();
    if (dueMs === undefined || dueMs > afterMs) return dueMs;
  }
}
