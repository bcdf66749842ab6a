import * as z from "zod";
import { listSchedules } from "../../../core/views/schedules.ts";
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
    handle: ({ core, caller, query }) => listSchedules(core, caller.project(query.project)),
  }),
];
