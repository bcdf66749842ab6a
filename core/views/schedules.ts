import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import { STATE_PROJECT } from "../forms/state/launch.ts";
import { keyOf, type Schedule } from "../services/schedule.ts";
import type { Store } from "../store/store.ts";

export async function listSchedules(
  { schedules, store }: Core,
  wanted: string,
): Promise<Reply.Schedule[]> {
  return schedules.filter(({ project = STATE_PROJECT }) => project === wanted)
    .map((schedule) => describeSchedule(store, schedule));
}

/** A schedule as people read it: when it is due next, and what came of its last due time. */
function describeSchedule(store: Store, schedule: Schedule): Reply.Schedule {
  const key = keyOf(schedule);
  const row = store.schedules.byKey.get({ key });
  const tick = store.schedules.lastTick.get({ key });
  return {
    workflow: schedule.workflow,
    cron: schedule.cron,
    timezone: schedule.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    overlap: schedule.overlap ?? "skip",
    catch_up: schedule.catch_up ?? false,
    next_at: rfc3339(store.timers.chore.get({ kind: "schedule", stepKey: key })?.dueMs),
    last_at: rfc3339(row?.lastMs),
    last_run_id: row?.lastRunId,
    last_tick: tick &&
      { due_at: rfc3339(tick.dueMs), outcome: tick.outcome, error: tick.error, count: tick.count },
  };
}
