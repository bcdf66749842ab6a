import * as z from "zod";
import { rfc3339 } from "../../../core/clock.ts";
import { STATE_PROJECT } from "../../../core/states/launch.ts";
import { route } from "../../route.ts";
import { keyOf } from "../../scheduler.ts";
import { InProject } from "../../wire/fields.ts";

export const scheduleRoutes = [
  route({
    method: "GET",
    path: "/v1/api/schedules",
    summary: "List the schedules, each with its last and its next due time",
    scope: "read",
    query: z.object(InProject),
    reply: "Schedule[]",
    handle({ daemon: { schedules, runtime: { engine: { store } } }, caller, query }) {
      const wanted = caller.project(query.project);
      return schedules.filter(({ project = STATE_PROJECT }) => project === wanted).map(
        (schedule) => {
          const key = keyOf(schedule);
          const row = store.schedules.byKey.get({ key });
          return {
            workflow: schedule.workflow,
            cron: schedule.cron,
            timezone: schedule.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
            overlap: schedule.overlap ?? "skip",
            catch_up: schedule.catch_up ?? false,
            next_at: rfc3339(store.timers.chore.get({ kind: "schedule", stepKey: key })?.dueMs),
            last_at: rfc3339(row?.lastMs),
            last_run_id: row?.lastRunId,
          };
        },
      );
    },
  }),
];
