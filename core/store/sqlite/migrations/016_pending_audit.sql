-- An audit row that was committed with its act, until it has been moved to the trace store.
CREATE TABLE pending_audit (
  id           INTEGER PRIMARY KEY,
  audit_id     TEXT NOT NULL,
  timestamp_ms INTEGER NOT NULL,
  principal    TEXT NOT NULL,
  by_name      TEXT NOT NULL,
  action       TEXT NOT NULL,
  project      TEXT NOT NULL,
  resource     TEXT
) STRICT;
