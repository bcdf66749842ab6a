import * as z from "zod";
import { describeSchedule } from "../../../core/views/schedules.ts";
import { STATE_PROJECT } from "../../../core/forms/state/launch.ts";
import { route } from "../../http/route.ts";
import { InProject } from "../../wire/fields.ts";

export const scheduleRoutes = [
  route({
    method: "GET",
    path: "/v1/api/schedules",
    summary: "List the schedules, each with its next due time and what came of the last",
    scope: "read",
    query: z.object(InProject),
    reply: (replies) => replies.Schedule.array(),
    handle({ daemon: { schedules, runtime: { engine: { store } } }, caller, query }) {
      const wanted = caller.project(query.project);
      return schedules.filter(({ project = STATE_PROJECT }) => project === wanted)
        .map((schedule) => describeSchedule(store, schedule));
    },
  }),
];
