import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

export interface Notification {
  id: number;
  runId: string;
  messageId: string;
  /** As it is sent and signed. */
  body: string;
  tries: number;
  createdMs: number;
}

export function notificationQueries(db: DatabaseSync) {
  return {
    insert: query<Omit<Notification, "id" | "tries">, { id: number }>(
      db,
      `INSERT INTO notifications (run_id, message_id, body, created_ms)
       VALUES (:runId, :messageId, :body, :createdMs) RETURNING id`,
    ),
    oldest: query<void, Notification>(
      db,
      "SELECT * FROM notifications WHERE id = (SELECT min(id) FROM notifications)",
    ),
    countTry: query<{ id: number }>(
      db,
      "UPDATE notifications SET tries = tries + 1 WHERE id = :id",
    ),
    deleteUpTo: query<{ id: number }>(db, "DELETE FROM notifications WHERE id <= :id"),
    backlog: query<void, { count: number }>(db, "SELECT count(*) AS count FROM notifications"),
  };
}
