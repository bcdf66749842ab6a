import { actOnRuns } from "../../../core/commands/bulk.ts";
import { BULK_ACTIONS, BulkBody } from "../../../protocol/requests/bulk.ts";
import { route } from "../../http/route.ts";

export const bulkRoutes = BULK_ACTIONS.map((action) =>
  route({
    method: "POST",
    path: `/v1/api/bulk/${action}`,
    summary: `Choose runs by workflow and status, and ${action} the next 100 of them`,
    scope: action === "delete" ? "admin" : "execute",
    body: BulkBody,
    reply: (replies) => replies.BulkPage,
    handle: ({ core, caller, body: { cursor, ...body } }) =>
      actOnRuns(core, {
        action,
        by: caller.actor,
        project: caller.project(body.project),
        definitionId: body.definition_id,
        status: body.status,
        before: body.before,
        isDryRun: body.dry_run,
        after: cursor && { position: cursor.updatedMs, id: cursor.id },
      }),
  })
);
