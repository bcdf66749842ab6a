import type { Database } from "./database.ts";

export interface Notification {
  id: number;
  runId: string;
  messageId: string;
  /** As it is sent and signed. */
  body: string;
  tries: number;
  createdMs: number;
}

export function notificationQueries(db: Database) {
  return {
    insert: db.query<Omit<Notification, "id" | "tries">, { id: number }>(
      `INSERT INTO notifications (run_id, message_id, body, created_ms)
       VALUES (:runId, :messageId, :body, :createdMs) RETURNING id`,
    ),
    oldest: db.query<void, Notification>(
      "SELECT * FROM notifications WHERE id = (SELECT min(id) FROM notifications)",
    ),
    countTry: db.query<{ id: number }>("UPDATE notifications SET tries = tries + 1 WHERE id = :id"),
    deleteUpTo: db.query<{ id: number }>("DELETE FROM notifications WHERE id <= :id"),
    backlog: db.query<void, { count: number }>("SELECT count(*) AS count FROM notifications"),
  };
}
