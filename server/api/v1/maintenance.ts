import { badField } from "../../../core/base/validation.ts";
import { deleteRun, eraseUser } from "../../../core/commands/runs.ts";
import { listAudit } from "../../../core/views/traces.ts";
import { ProjectQuery } from "../../../protocol/requests/fields.ts";
import { AuditQuery } from "../../../protocol/requests/trace_queries.ts";
import { route } from "../../http/route.ts";

const blankUser = () => badField(["user_id"], "must not be blank");

export const maintenanceRoutes = [
  route({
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
  }),
  route({
    method: "DELETE",
    path: "/runs/:id",
    summary: "Delete an ended state run, with its events, files and trace",
    scope: "admin",
    needsRuns: true,
    status: 204,
    async handle({ core, params }) {
      await deleteRun(core, params.id);
      return new Response(null, { status: 204 });
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/api/subjects/:user_id",
    summary: "Erase a user's ended runs, traces and scores",
    scope: "admin",
    query: ProjectQuery,
    reply: (replies) => replies.Erasure,
    handle({ core, caller, params, query }) {
      const project = caller.project(query.project);
      if (params.user_id.trim() === "") throw blankUser();
      return eraseUser(core, project, params.user_id);
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/api/subjects/",
    summary: "Refuse an erasure that names no user, as from an unset variable",
    scope: "admin",
    status: 400,
    handle() {
      throw blankUser();
    },
  }),
];
