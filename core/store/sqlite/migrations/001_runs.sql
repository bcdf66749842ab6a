-- The run store. Both forms of workflow share runs, attempts, waits, timers and the journal.
-- A column that ends in _json holds JSON; one that ends in _ms holds Unix milliseconds.
-- A check spells out OR, because SQLite builds a table for a longer IN list on every write.

CREATE TABLE runs (
  ordinal            INTEGER PRIMARY KEY,
  id                 TEXT NOT NULL UNIQUE,
  form               TEXT NOT NULL CHECK (form IN ('state', 'step')),
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  definition_version INTEGER NOT NULL,
  status             TEXT NOT NULL,
  cursor_json        TEXT,
  steps_used         INTEGER NOT NULL DEFAULT 0,
  max_steps          INTEGER,
  cost_usd           REAL NOT NULL DEFAULT 0,
  max_cost_usd       REAL,
  -- Names a model whose tokens had no price, which voids max_cost_usd.
  unpriced_model     TEXT,
  timeout_ms         INTEGER,
  deadline_ms        INTEGER,
  idempotency_key    TEXT,
  trace_id           TEXT NOT NULL,
  span_id            TEXT NOT NULL,
  root_id            TEXT NOT NULL,
  parent_id          TEXT,
  parent_step_key    TEXT,
  depth              INTEGER NOT NULL,
  -- Where in its journal a person last retried it. Failures before that no longer count.
  reopened_seq       INTEGER NOT NULL DEFAULT 0,
  created_ms         INTEGER NOT NULL,
  updated_ms         INTEGER NOT NULL,
  ended_ms           INTEGER,
  correlation_json   TEXT NOT NULL,
  error_json         TEXT,
  CHECK (iif(ended_ms IS NULL, status = 'running',
    status = 'succeeded' OR status = 'failed' OR status = 'timed_out' OR status = 'cancelled')),
  CHECK ((parent_id IS NULL) = (root_id = id))
) STRICT;
CREATE INDEX runs_by_status ON runs (project, status, updated_ms, id);
CREATE INDEX runs_by_definition ON runs (project, definition_id, status, updated_ms, id);
CREATE UNIQUE INDEX runs_by_key ON runs (project, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_root ON runs (root_id, status) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_id, parent_step_key) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_user ON runs (project, correlation_json ->> 'user_id')
  WHERE correlation_json ->> 'user_id' IS NOT NULL;
CREATE INDEX runs_by_trace ON runs (trace_id) WHERE parent_id IS NULL;
CREATE INDEX state_runs ON runs (ordinal) WHERE form = 'state';
CREATE INDEX state_runs_by_status ON runs (status) WHERE form = 'state';

-- Kept by triggers, so that counting costs the same in a store of any size.
CREATE TABLE run_counts (
  project       TEXT NOT NULL,
  definition_id TEXT NOT NULL,
  status        TEXT NOT NULL,
  count         INTEGER NOT NULL,
  PRIMARY KEY (project, definition_id, status)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER count_new_run AFTER INSERT ON runs BEGIN
  INSERT INTO run_counts VALUES (NEW.project, NEW.definition_id, NEW.status, 1)
  ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER count_changed_run AFTER UPDATE OF status ON runs BEGIN
  UPDATE run_counts SET count = count - 1
  WHERE project = OLD.project AND definition_id = OLD.definition_id AND status = OLD.status;
  INSERT INTO run_counts VALUES (NEW.project, NEW.definition_id, NEW.status, 1)
  ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER count_deleted_run AFTER DELETE ON runs BEGIN
  UPDATE run_counts SET count = count - 1
  WHERE project = OLD.project AND definition_id = OLD.definition_id AND status = OLD.status;
END;

-- What may be large stands apart, so that charging a run does not rewrite its input.
CREATE TABLE run_values (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  name       TEXT NOT NULL,
  value_json TEXT NOT NULL,
  PRIMARY KEY (run_id, name)
) STRICT;

CREATE TABLE attempts (
  id                 INTEGER PRIMARY KEY,
  run_id             TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key           TEXT NOT NULL,
  attempt            INTEGER NOT NULL,
  kind               TEXT NOT NULL CHECK (kind = 'task' OR kind = 'agent' OR kind = 'wait'),
  effect             TEXT NOT NULL CHECK (effect IN ('at_least_once', 'at_most_once')),
  executor           TEXT CHECK (executor IN ('local', 'worker')),
  status             TEXT NOT NULL,
  -- Copied from the run, so that one index is the workers' whole queue.
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  definition_version INTEGER NOT NULL,
  run_ordinal        INTEGER NOT NULL,
  -- A fan-out offers its items by rank, and holds back those past its concurrency.
  rank               INTEGER NOT NULL,
  is_held            INTEGER NOT NULL,
  -- The step's failures that count against its retries, this attempt's included once it has ended.
  failures           INTEGER NOT NULL,
  timeout_ms         INTEGER,
  deadline_ms        INTEGER,
  span_id            TEXT NOT NULL,
  lease_token        TEXT,
  lease_owner        TEXT,
  leased_ms          INTEGER,
  lease_until_ms     INTEGER,
  orphaned_ms        INTEGER,
  reclaim_until_ms   INTEGER,
  is_ended_by_lease  INTEGER NOT NULL DEFAULT 0,
  -- Set for as long as the group may hold a process, which can be after the attempt has ended.
  process_group      INTEGER,
  -- What a turn in flight has been handed of its run's budget.
  max_cost_usd       REAL,
  cost_usd           REAL,
  created_ms         INTEGER NOT NULL,
  started_ms         INTEGER,
  ended_ms           INTEGER,
  -- The stretch of the run's journal that the attempt lasted for.
  first_seq          INTEGER NOT NULL,
  last_seq           INTEGER,
  -- The run's input is not copied into every step that takes it.
  takes_run_input    INTEGER NOT NULL,
  usage_json         TEXT,
  error_json         TEXT,
  input_json         TEXT,
  output_json        TEXT,
  UNIQUE (run_id, step_key, attempt),
  CHECK (iif(ended_ms IS NULL,
    status = 'pending' OR status = 'leased' OR status = 'started' OR status = 'orphaned',
    status = 'succeeded' OR status = 'failed' OR status = 'timed_out' OR status = 'skipped'))
) STRICT;
CREATE INDEX attempts_in_order ON attempts (run_id);
CREATE INDEX attempts_live ON attempts (run_id, status, is_held, rank) WHERE ended_ms IS NULL;
CREATE INDEX attempts_on_offer
  ON attempts (project, definition_id, definition_version, run_ordinal, rank)
  WHERE status = 'pending' AND executor = 'worker' AND is_held = 0;
CREATE INDEX attempts_queued_locally ON attempts (kind, run_ordinal)
  WHERE status = 'pending' AND executor = 'local' AND is_held = 0;
CREATE INDEX attempts_of_asks ON attempts (run_id, input_json ->> 'id') WHERE kind = 'wait';
CREATE INDEX attempts_with_processes ON attempts (run_id) WHERE process_group IS NOT NULL;

CREATE TABLE waits (
  id          INTEGER PRIMARY KEY,
  run_id      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  project     TEXT NOT NULL,
  step_key    TEXT NOT NULL,
  event       TEXT NOT NULL,
  -- An ask has none, so no published event can answer it.
  key         TEXT,
  created_ms  INTEGER NOT NULL,
  expires_ms  INTEGER,
  detail_json TEXT,
  UNIQUE (run_id, step_key)
) STRICT;
CREATE INDEX waits_by_event ON waits (run_id, event);
CREATE INDEX waits_by_key ON waits (project, event, key, expires_ms IS NULL, expires_ms)
  WHERE key IS NOT NULL;
CREATE INDEX asks_by_deadline ON waits (coalesce(expires_ms, 9007199254740991)) WHERE key IS NULL;

-- An event's id is remembered for a day. Only a parked event keeps more than that.
CREATE TABLE events (
  ordinal      INTEGER PRIMARY KEY,
  project      TEXT NOT NULL,
  id           TEXT NOT NULL,
  expires_ms   INTEGER NOT NULL,
  event        TEXT,
  key          TEXT,
  payload_json TEXT,
  UNIQUE (project, id)
) STRICT;
CREATE INDEX events_parked ON events (project, event, key) WHERE event IS NOT NULL;
CREATE INDEX events_by_expiry ON events (expires_ms);

CREATE TABLE timers (
  id       INTEGER PRIMARY KEY,
  run_id   TEXT REFERENCES runs (id) ON DELETE CASCADE,
  step_key TEXT NOT NULL,
  kind     TEXT NOT NULL,
  due_ms   INTEGER NOT NULL,
  UNIQUE (run_id, step_key, kind)
) STRICT;
CREATE INDEX timers_by_due ON timers (due_ms);
CREATE UNIQUE INDEX timers_of_no_run ON timers (kind, step_key) WHERE run_id IS NULL;

-- `ordinal` orders all runs' rows and is never reused, so the rows past a mark are an outbox.
CREATE TABLE journal (
  ordinal      INTEGER PRIMARY KEY,
  run_id       TEXT REFERENCES runs (id) ON DELETE CASCADE,
  seq          INTEGER NOT NULL,
  kind         TEXT NOT NULL,
  at_ms        INTEGER NOT NULL,
  payload_json TEXT NOT NULL,
  UNIQUE (run_id, seq)
) STRICT;

-- A row of no run holds the place of a deleted last row. AUTOINCREMENT would slow every insert.
CREATE TRIGGER hold_last_ordinal AFTER DELETE ON journal
WHEN OLD.ordinal > coalesce((SELECT max(ordinal) FROM journal), 0)
BEGIN
  INSERT INTO journal VALUES (OLD.ordinal, NULL, 0, 'placeholder', OLD.at_ms, '{}');
  DELETE FROM journal WHERE run_id IS NULL AND ordinal < OLD.ordinal;
END;

-- Named numbers, such as how far the traces have read the journal.
CREATE TABLE marks (
  name  TEXT PRIMARY KEY,
  value INTEGER NOT NULL
) STRICT;

CREATE TABLE schedules (
  key         TEXT PRIMARY KEY,
  owed_ms     INTEGER,
  last_ms     INTEGER,
  last_run_id TEXT
) STRICT;

-- The webhook's outbox.
CREATE TABLE notifications (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  message_id TEXT NOT NULL,
  tries      INTEGER NOT NULL DEFAULT 0,
  created_ms INTEGER NOT NULL,
  body       TEXT NOT NULL
) STRICT;
CREATE INDEX notifications_by_run ON notifications (run_id);

-- Run trees whose deletion has begun. It takes many commits, and is taken up again after a crash.
CREATE TABLE removals (
  root_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- Step workflows: their definitions, and how each node of a run came out.

CREATE TABLE definitions (
  project    TEXT NOT NULL,
  id         TEXT NOT NULL,
  version    INTEGER NOT NULL,
  hash       TEXT NOT NULL,
  created_ms INTEGER NOT NULL,
  body_json  TEXT NOT NULL,
  PRIMARY KEY (project, id, version)
) STRICT;
CREATE INDEX definitions_by_hash ON definitions (project, id, hash, version);

CREATE TABLE results (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  node_id    TEXT NOT NULL,
  value_json TEXT NOT NULL,
  PRIMARY KEY (run_id, node_id)
) STRICT;

-- State workflows: each agent, its stack, and the scopes that its run has pinned.

CREATE TABLE agents (
  ordinal   INTEGER PRIMARY KEY,
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  id        TEXT NOT NULL,
  status    TEXT NOT NULL CHECK (status = 'working' OR status = 'asking' OR status = 'waiting'
    OR status = 'joining' OR status = 'paused' OR status = 'ended'),
  -- Names the join that will collect this worker: its parent, and how many that has made before.
  join_key  TEXT,
  body_json TEXT NOT NULL,
  UNIQUE (run_id, id)
) STRICT;
CREATE INDEX agents_by_status ON agents (run_id, status);

CREATE INDEX agents_by_join ON agents (run_id, join_key, status) WHERE join_key IS NOT NULL;

CREATE TABLE frames (
  id        INTEGER PRIMARY KEY,
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id  TEXT NOT NULL,
  body_json TEXT NOT NULL
) STRICT;
CREATE INDEX frames_by_agent ON frames (run_id, agent_id);

CREATE TABLE uploads (
  staging_dir TEXT PRIMARY KEY,
  run_id      TEXT NOT NULL,
  ask_id      TEXT NOT NULL,
  names_json  TEXT
) STRICT;

CREATE TABLE scopes (
  hash TEXT PRIMARY KEY,
  body TEXT NOT NULL
) STRICT;

CREATE TABLE pins (
  run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  location TEXT NOT NULL,
  hash     TEXT NOT NULL REFERENCES scopes (hash),
  PRIMARY KEY (run_id, location)
) STRICT, WITHOUT ROWID;
CREATE INDEX pins_by_hash ON pins (hash);

CREATE TRIGGER drop_unpinned_scope AFTER DELETE ON pins
WHEN NOT EXISTS (SELECT 1 FROM pins WHERE hash = OLD.hash)
BEGIN
  DELETE FROM scopes WHERE hash = OLD.hash;
END;
