import { listLimits } from "../../../core/views/limits.ts";
import { ProjectQuery } from "../../../protocol/requests/fields.ts";
import { route } from "../../http/route.ts";

export const limitRoutes = [
  route({
    method: "GET",
    path: "/v1/api/limits",
    summary: "List the limits that runs share, with each one's use and queue",
    scope: "read",
    query: ProjectQuery,
    reply: (replies) => replies.Limit.array(),
    handle: ({ core, caller, query }) => listLimits(core, caller.project(query.project)),
  }),
];
