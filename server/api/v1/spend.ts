import { readSpend } from "../../../core/views/spend.ts";
import { SpendQuery } from "../../../protocol/requests/spend.ts";
import { route } from "../../http/route.ts";

export const spendRoutes = [
  route({
    method: "GET",
    path: "/v1/api/spend",
    summary: "Add up what runs have cost, deleted ones too, by workflow, day, model or person",
    scope: "read",
    query: SpendQuery,
    reply: (replies) => replies.Spend,
    handle: ({ core, caller, query, request: { signal } }) =>
      readSpend(core, { ...query, project: caller.project(query.project), signal }),
  }),
];
