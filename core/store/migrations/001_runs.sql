-- The run store. Both forms of workflow share runs, attempts, waits, timers and the journal.
-- A column that ends in _json holds JSON; one that ends in _ms holds Unix milliseconds.

CREATE TABLE runs (
  ordinal            INTEGER PRIMARY KEY,
  id                 TEXT NOT NULL UNIQUE,
  form               TEXT NOT NULL CHECK (form IN ('state', 'step')),
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  status             TEXT NOT NULL
    CHECK (status IN ('running', 'succeeded', 'failed', 'timed_out', 'cancelled')),
  error_json         TEXT,
  steps_used         INTEGER NOT NULL DEFAULT 0,
  cost_usd           REAL NOT NULL DEFAULT 0,
  max_cost_usd       REAL,
  created_ms         INTEGER NOT NULL,
  updated_ms         INTEGER NOT NULL,
  ended_ms           INTEGER,
  CHECK ((status = 'running') = (ended_ms IS NULL))
) STRICT;
CREATE INDEX runs_by_form ON runs (form, ordinal);
CREATE INDEX runs_by_status ON runs (status, form);

-- What may be large stands apart, so that charging a run does not rewrite its input.
CREATE TABLE run_values (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  name       TEXT NOT NULL,
  value_json TEXT NOT NULL,
  PRIMARY KEY (run_id, name)
) STRICT;

CREATE TABLE attempts (
  id            INTEGER PRIMARY KEY,
  run_id        TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key      TEXT NOT NULL,
  attempt       INTEGER NOT NULL,
  kind          TEXT NOT NULL CHECK (kind IN ('task', 'agent', 'wait')),
  executor      TEXT CHECK (executor IN ('local', 'worker')),
  status        TEXT NOT NULL CHECK (status IN (
    'pending', 'leased', 'started', 'orphaned', 'succeeded', 'failed', 'timed_out', 'skipped')),
  -- Set for as long as the group may hold a process, which can be after the attempt has ended.
  process_group INTEGER,
  cost_usd      REAL,
  created_ms    INTEGER NOT NULL,
  started_ms    INTEGER,
  ended_ms      INTEGER,
  usage_json    TEXT,
  error_json    TEXT,
  input_json    TEXT,
  output_json   TEXT,
  UNIQUE (run_id, step_key, attempt),
  CHECK ((status IN ('pending', 'leased', 'started', 'orphaned')) = (ended_ms IS NULL))
) STRICT;
CREATE INDEX attempts_live ON attempts (run_id, status) WHERE ended_ms IS NULL;
CREATE INDEX attempts_queued_locally ON attempts (id) WHERE status = 'pending' AND executor = 'local';
CREATE INDEX attempts_with_processes ON attempts (run_id) WHERE process_group IS NOT NULL;

CREATE TABLE waits (
  id          INTEGER PRIMARY KEY,
  run_id      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key    TEXT NOT NULL,
  event       TEXT NOT NULL,
  created_ms  INTEGER NOT NULL,
  expires_ms  INTEGER,
  detail_json TEXT,
  UNIQUE (run_id, step_key)
) STRICT;
CREATE INDEX waits_by_event ON waits (run_id, event);

CREATE TABLE timers (
  id       INTEGER PRIMARY KEY,
  run_id   TEXT REFERENCES runs (id) ON DELETE CASCADE,
  step_key TEXT NOT NULL,
  kind     TEXT NOT NULL,
  due_ms   INTEGER NOT NULL,
  UNIQUE (run_id, step_key, kind)
) STRICT;
CREATE INDEX timers_by_due ON timers (due_ms);

CREATE TABLE journal (
  run_id       TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  seq          INTEGER NOT NULL,
  kind         TEXT NOT NULL,
  at_ms        INTEGER NOT NULL,
  payload_json TEXT NOT NULL,
  PRIMARY KEY (run_id, seq)
) STRICT;

-- State workflows: each agent, its stack, and the scopes that its run has pinned.

CREATE TABLE agents (
  ordinal   INTEGER PRIMARY KEY,
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  id        TEXT NOT NULL,
  status    TEXT NOT NULL CHECK (status IN ('working', 'asking', 'paused', 'ended')),
  body_json TEXT NOT NULL,
  UNIQUE (run_id, id)
) STRICT;
CREATE INDEX agents_by_status ON agents (run_id, status);

CREATE TABLE frames (
  id        INTEGER PRIMARY KEY,
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id  TEXT NOT NULL,
  body_json TEXT NOT NULL
) STRICT;
CREATE INDEX frames_by_agent ON frames (run_id, agent_id);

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
