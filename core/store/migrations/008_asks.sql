-- Every project has asks, and an inbox of its own.
DROP INDEX asks_by_deadline;
CREATE INDEX asks_by_deadline ON waits (project, coalesce(expires_ms, 9007199254740991), id)
  WHERE kind = 'ask';

-- Random keys with which the daemon signs what it hands out, such as the link to an ask.
CREATE TABLE signing_keys (
  purpose TEXT PRIMARY KEY,
  secret  TEXT NOT NULL
) STRICT;
