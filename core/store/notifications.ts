import type { Database } from "./database.ts";

export interface Notification {
  id: number;
  runId: string;
  messageId: string;
  /** As it is sent and signed. */
  body: string;
  tries: number;
  createdMs: number;
  /** Whether it waits to be merged with other failures. */
  isHeld: boolean;
}

export interface HeldNotification extends Pick<Notification, "id" | "runId"> {
  project: string;
  definitionId: string;
}

export function notificationQueries(db: Database) {
  return {
    insert: db.query<Omit<Notification, "id" | "tries">, { id: number }>(
      `INSERT INTO notifications (run_id, message_id, body, created_ms, is_held)
       VALUES (:runId, :messageId, :body, :createdMs, :isHeld) RETURNING id`,
    ),
    byId: db.query<{ id: number }, Notification>("SELECT * FROM notifications WHERE id = :id"),
    oldest: db.query<Pick<Notification, "isHeld">, Notification>(
      "SELECT * FROM notifications WHERE is_held = :isHeld ORDER BY id LIMIT 1",
    ),
    held: db.query<void, HeldNotification>(
      `SELECT notifications.id, run_id, project, definition_id
       FROM notifications JOIN runs ON runs.id = run_id
       WHERE is_held = 1 ORDER BY notifications.id`,
    ),
    releaseAll: db.query<void>("UPDATE notifications SET is_held = 0 WHERE is_held = 1"),
    setBody: db.query<{ id: number; body: string }>(
      "UPDATE notifications SET body = :body WHERE id = :id",
    ),
    delete: db.query<{ id: number }>("DELETE FROM notifications WHERE id = :id"),
    countTry: db.query<{ id: number }>("UPDATE notifications SET tries = tries + 1 WHERE id = :id"),
    deleteUpTo: db.query<{ id: number }>("DELETE FROM notifications WHERE id <= :id"),
    backlog: db.query<void, { count: number }>("SELECT count(*) AS count FROM notifications"),
    linkSecret: db.query<void, { secret: string }>(
      "SELECT secret FROM signing_keys WHERE purpose = 'answer_link'",
    ),
    setLinkSecret: db.query<{ secret: string }>(
      "INSERT INTO signing_keys (purpose, secret) VALUES ('answer_link', :secret)",
    ),
    deleteLinkSecret: db.query<void>("DELETE FROM signing_keys WHERE purpose = 'answer_link'"),
  };
}
