-- Every project has asks, and an inbox of its own.
DROP INDEX asks_by_deadline;
CREATE INDEX asks_by_deadline ON waits (project, coalesce(expires_ms, 9007199254740991), id)
  WHERE kind = 'ask';

-- Random keys with which the daemon signs what it hands out, such as the link to an ask.
CREATE TABLE signing_keys (
  purpose TEXT PRIMARY KEY,
  secret  TEXT NOT NULL
) STRICT;

-- A message about a failure is held for a moment, in case it is the first of a burst.
ALTER TABLE notifications ADD COLUMN is_held INTEGER NOT NULL DEFAULT 0 CHECK (is_held IN (0, 1));
CREATE INDEX notifications_by_hold ON notifications (is_held, id);
