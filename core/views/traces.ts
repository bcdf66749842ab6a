import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import type { AuditAction, AuditPage } from "../store/traces/audit.ts";
import type { ListKey, PageRequest } from "../store/traces/trace_page.ts";
import type { TraceKey } from "../store/traces/traces.ts";
import { SCORERS } from "../traces/scorers.ts";
import type { ScoreRequest } from "../traces/scores.ts";

export async function listTraces(
  { tracing }: Core,
  request: PageRequest & { words?: string },
  signal: AbortSignal,
) {
  await tracing.flush();
  const rows = await tracing.listTraces({ ...request, limit: request.limit + 1 }, signal);
  const { items, page } = pageOf(rows, request.limit);
  return { traces: items, page };
}

export async function readTrace({ tracing }: Core, key: TraceKey, withScores: boolean) {
  await tracing.flush();
  return tracing.readTrace(key, withScores);
}

export async function listScores({ tracing }: Core, request: ScoreRequest) {
  const rows = await tracing.listScores({ ...request, limit: request.limit + 1 });
  const { items, page } = pageOf(rows, request.limit);
  return { scores: items, page };
}

export function listScorers() {
  return [...SCORERS].map(([id, { description, configKey }]) => (
    { id, description, needs_config: configKey !== undefined, config_key: configKey }
  ));
}

export async function listAudit({ tracing }: Core, request: AuditPage & { action?: AuditAction }) {
  return (await tracing.audit.read(request)).map(({ auditId, timestampMs, ...row }) => ({
    audit_id: auditId,
    timestamp: rfc3339(timestampMs),
    principal: row.principal,
    by: row.byName,
    subject: "" as const,
    action: row.action,
    project: row.project,
    resource: row.resource,
    result: row.result,
  }));
}

/** `rows` were read one past `limit`, to learn whether more follow. */
function pageOf<Item>(rows: (ListKey & { body: Item })[], limit: number) {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    items: rows.slice(0, limit).map(({ body }) => body),
    page: {
      has_more: last !== undefined,
      next_cursor: last && `${last.key}_${last.id}`.replace("+", ""),
    },
  };
}
