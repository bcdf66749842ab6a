-- The limits that runs share. An allowance is one thing that can run out: a limit's runs, steps,
-- rate or dollars, for one value of its `per`.

-- The limit that the step itself names.
ALTER TABLE attempts ADD COLUMN limit_name TEXT;
-- Set while a limit holds a run that has a timeout, which does not count that time.
ALTER TABLE runs ADD COLUMN held_since_ms INTEGER;

-- One row: the hash of the limits that the rows below follow, and the last position given out.
CREATE TABLE limit_state (
  id          INTEGER PRIMARY KEY CHECK (id = 1),
  config_hash TEXT NOT NULL,
  position    INTEGER NOT NULL,
  -- The last run that began under earlier limits, and so may name one that is gone.
  last_older_ordinal INTEGER NOT NULL
) STRICT;
INSERT INTO limit_state VALUES (1, '', 0, 0);

-- What a run or an attempt has taken. A place of a rate is a start that has yet to happen.
CREATE TABLE limit_places (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  attempt_id INTEGER,
  allowance  TEXT NOT NULL,
  kind       TEXT NOT NULL CHECK (kind = 'runs' OR kind = 'steps' OR kind = 'rate'),
  limit_name TEXT NOT NULL,
  per_value  TEXT NOT NULL,
  project    TEXT NOT NULL,
  CHECK ((kind = 'runs') = (attempt_id IS NULL))
) STRICT;
CREATE INDEX limit_places_by_holder ON limit_places (run_id, attempt_id);
CREATE INDEX limit_places_by_allowance ON limit_places (allowance);
CREATE INDEX limit_places_by_limit ON limit_places (limit_name, kind, per_value, project);

-- The starts that are still within their rate's window.
CREATE TABLE limit_starts (
  limit_name TEXT NOT NULL,
  per_value  TEXT NOT NULL,
  project    TEXT NOT NULL,
  started_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX limit_starts_by_value ON limit_starts (limit_name, per_value, started_ms);
CREATE INDEX limit_starts_by_time ON limit_starts (limit_name, started_ms);

-- In billionths of a dollar, for the period that ends at `until_ms`.
CREATE TABLE limit_spend (
  limit_name TEXT NOT NULL,
  per_value  TEXT NOT NULL,
  project    TEXT NOT NULL,
  until_ms   INTEGER NOT NULL,
  spent      INTEGER NOT NULL,
  -- The most that `spent` has been, so that a corrected cost brings no second notification.
  peak       INTEGER NOT NULL,
  PRIMARY KEY (limit_name, per_value)
) STRICT;
CREATE INDEX limit_spend_by_end ON limit_spend (until_ms);

-- Waiters that need the same allowances and the same workers. A queue goes with its last waiter.
CREATE TABLE limit_queues (
  id             TEXT PRIMARY KEY,
  needs_json     TEXT NOT NULL,
  -- The values of `fair_by`, if any of its limits has one.
  fair_key       TEXT,
  -- The node that one of the user's workers must serve. Unset for runs, and for ray's own worker.
  node_key       TEXT,
  project        TEXT NOT NULL,
  -- The allowance that it waits for now, and that one's limit.
  allowance      TEXT NOT NULL,
  limit_name     TEXT NOT NULL,
  -- It is passed over while no worker serves its node.
  is_unserved    INTEGER NOT NULL DEFAULT 0,
  -- Queues are served by `position`, and then by that of their first waiter.
  position       INTEGER NOT NULL,
  first_position INTEGER NOT NULL,
  -- How often its first waiter has been sent on from one allowance to another.
  moves          INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX limit_queues_in_order ON limit_queues (allowance, is_unserved, position, first_position);
CREATE INDEX limit_queues_by_limit ON limit_queues (limit_name, position, first_position);
CREATE INDEX limit_queues_by_fair_key ON limit_queues (fair_key) WHERE fair_key IS NOT NULL;
CREATE INDEX limit_queues_by_node ON limit_queues (node_key) WHERE node_key IS NOT NULL;
CREATE INDEX limit_queues_unserved ON limit_queues (node_key) WHERE is_unserved = 1;

-- A run that waits for its places, or with `attempt_id` one of its attempts.
CREATE TABLE limit_waiters (
  position   INTEGER PRIMARY KEY,
  queue_id   TEXT NOT NULL,
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  attempt_id INTEGER
) STRICT;
CREATE INDEX limit_waiters_in_order ON limit_waiters (queue_id, position);
CREATE INDEX limit_waiters_by_holder ON limit_waiters (run_id, attempt_id);
