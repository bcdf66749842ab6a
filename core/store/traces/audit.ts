import { AuditAction } from "../../../protocol/fields.ts";
import type { Database } from "../database.ts";

export type { AuditAction };

export interface AuditRow {
  auditId: string;
  timestampMs: number;
  principal: string;
  /** Unset if the caller was not recognised. */
  byName?: string;
  action: AuditAction;
  project: string;
  resource?: string;
  result: "allowed" | "refused";
}

export type AuditPage = { project: string; fromMs: number; toMs: number; limit: number };

export function auditQueries(db: Database) {
  const insert = (id: string) =>
    db.query<AuditRow>(
      `INSERT INTO audit (id, audit_id, timestamp_ms, principal, by_name, action, project, resource, result)
       VALUES (${id}, :auditId, :timestampMs, :principal, :byName, :action, :project, :resource, :result)`,
    );
  const page = `project = :project AND timestamp_ms BETWEEN :fromMs AND :toMs
    ORDER BY timestamp_ms DESC, audit_id DESC LIMIT :limit`;
  return {
    insert: insert("coalesce((SELECT max(id) FROM audit WHERE id > 0), 0) + 1"),
    /** Their ids count down from -1, so that the oldest of them are one range. */
    insertAnonymousRefusal: insert("coalesce((SELECT min(id) FROM audit WHERE id < 0), 0) - 1"),
    trimAnonymousRefusals: db.query<{ kept: number }>(
      "DELETE FROM audit WHERE id < 0 AND id >= (SELECT min(id) FROM audit) + :kept",
    ),
    /** Ids follow time, so only the first are looked at. Anonymous refusals are few. */
    deleteSomeBefore: db.query<{ cutoffMs: number; limit: number }>(
      `DELETE FROM audit WHERE timestamp_ms < :cutoffMs AND id <= (
         SELECT coalesce(max(id), 0) FROM (
           SELECT id FROM audit WHERE id > 0 ORDER BY id LIMIT :limit) AS oldest)`,
    ),
    find: db.query<AuditRow, { id: number }>(
      `SELECT id FROM audit
       WHERE project = :project AND timestamp_ms = :timestampMs AND audit_id = :auditId`,
    ),
    page: db.query<AuditPage, AuditRow>(`SELECT * FROM audit WHERE ${page}`),
    pageOfAction: db.query<AuditPage & { action: AuditAction }, AuditRow>(
      `SELECT * FROM audit WHERE action = :action AND ${page}`,
    ),
  };
}
