import * as z from "zod";
import { listAudit } from "../../../../core/views/traces.ts";
import { AuditEntry } from "../../../../protocol/replies/maintenance.ts";
import { TimeUs } from "../../../../protocol/requests/traces.ts";
import { pageLimit, route } from "../../../http/route.ts";
import { InProject } from "../../fields.ts";

const TimeMs = TimeUs.transform((atUs) => Math.floor(atUs / 1000));

export const auditRoute = route({
  method: "GET",
  path: "/v1/api/audit",
  summary: "List who read, changed or erased what, newest first",
  scope: "admin",
  query: z.object({
    ...InProject,
    action: AuditEntry.shape.action.optional(),
    from: TimeMs.optional(),
    to: TimeMs.optional(),
    limit: pageLimit(100, 1000),
  }),
  reply: (replies) => replies.AuditEntry.array(),
  handle({ core, caller, query }) {
    const { action, limit, from: fromMs = 0, to: toMs = Number.MAX_SAFE_INTEGER } = query;
    const project = caller.project(query.project);
    return listAudit(core, { project, action, fromMs, toMs, limit });
  },
});
