-- Attempts whose cost has changed with no journal row to say so: while a turn streams, or after the
-- attempt has ended. A row goes once its trace has the cost.
CREATE TABLE charges_to_trace (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  attempt_id INTEGER NOT NULL UNIQUE REFERENCES attempts (id) ON DELETE CASCADE
) STRICT;
