import type { Database } from "./database.ts";
import type { AuditRow } from "./traces/audit.ts";

export function pendingAuditQueries(db: Database) {
  return {
    insert: db.query<AuditRow>(
      `INSERT INTO pending_audit (audit_id, timestamp_ms, principal, by_name, action, project, resource)
       VALUES (:auditId, :timestampMs, :principal, :byName, :action, :project, :resource)`,
    ),
    oldest: db.query<{ limit: number }, AuditRow & { id: number }>(
      "SELECT *, 'allowed' AS result FROM pending_audit WHERE id > 0 ORDER BY id LIMIT :limit",
    ),
    deleteUpTo: db.query<{ id: number }>("DELETE FROM pending_audit WHERE id <= :id"),
  };
}
