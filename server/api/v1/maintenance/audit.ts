import { listAudit } from "../../../../core/views/traces.ts";
import { AuditQuery } from "../../../../protocol/requests/trace_queries.ts";
import { route } from "../../../http/route.ts";

export const auditRoute = route({
  method: "GET",
  path: "/v1/api/audit",
  summary: "List who read, changed or erased what, newest first",
  scope: "admin",
  query: AuditQuery,
  reply: (replies) => replies.AuditEntry.array(),
  handle({ core, caller, query }) {
    const { action, limit, from: fromMs = 0, to: toMs = Number.MAX_SAFE_INTEGER } = query;
    const project = caller.project(query.project);
    return listAudit(core, { project, action, fromMs, toMs, limit });
  },
});
