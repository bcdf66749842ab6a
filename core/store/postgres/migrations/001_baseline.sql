-- Both stores, with the tables, columns and indexes that SQLite's migrations arrive at. Those say
-- what each is for. The differences:
--  - Text is compared by its bytes, as SQLite does it. JSON is text, so it is read back as written.
--  - SQLite ends each index with the row's id. Here an index names it where the order matters.
--  - An index's entry holds only 2,700 bytes, so users' keys are indexed by `index_key`.

CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO format VALUES (0);

-- The daemon that led last, and the timeout by which its successor knows when its steps are dead.
CREATE TABLE leader (id TEXT, timeout_ms BIGINT, key_ids TEXT);
INSERT INTO leader DEFAULT VALUES;

CREATE FUNCTION index_key(key TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
RETURN CASE WHEN octet_length(key) <= 512 THEN key
  ELSE E'\x01\x03' || encode(sha256(decode(replace(key, '\', '\\'), 'escape')), 'hex') END;

-- The few of SQLite's own functions that the queries use.

CREATE FUNCTION instr(whole TEXT, part TEXT) RETURNS INTEGER LANGUAGE sql IMMUTABLE
RETURN strpos(whole, part);

CREATE FUNCTION unhex(digits TEXT) RETURNS BYTEA LANGUAGE sql IMMUTABLE
RETURN decode(digits, 'hex');

CREATE FUNCTION round(number DOUBLE PRECISION, places INTEGER) RETURNS DOUBLE PRECISION
LANGUAGE sql IMMUTABLE
RETURN round(number::NUMERIC, places);

CREATE FUNCTION json_quote(value TEXT) RETURNS TEXT LANGUAGE sql STABLE
RETURN coalesce(to_json(value)::TEXT, 'null');

-- PostgreSQL reads no field of JSON that has a NUL or a lone surrogate anywhere. They become what
-- the driver stores for them in text. JSON.stringify escapes no surrogate that has its pair.
CREATE FUNCTION readable_json(source TEXT) RETURNS JSON LANGUAGE sql IMMUTABLE
RETURN (CASE WHEN strpos(source, '\u') = 0 THEN source ELSE regexp_replace(
  replace(replace(replace(source, '\\', '\u005c'), '\u0001', '\u0001\u0002'), '\u0000', '\u0001\u0001'),
  '\\ud[89a-f][0-9a-f]{2}', '\\ufffd', 'g') END)::JSON;

-- A path is a field's name, or `$.field.field`.
CREATE FUNCTION json_at(source TEXT, path TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
RETURN (readable_json(source) #> string_to_array(ltrim(path, '$.'), '.'))::TEXT;
CREATE OPERATOR -> (LEFTARG = TEXT, RIGHTARG = TEXT, FUNCTION = json_at);

CREATE FUNCTION text_at(source TEXT, path TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
RETURN readable_json(source) #>> string_to_array(ltrim(path, '$.'), '.');
CREATE OPERATOR ->> (LEFTARG = TEXT, RIGHTARG = TEXT, FUNCTION = text_at);

CREATE FUNCTION json_each(source TEXT) RETURNS TABLE (key TEXT, value TEXT)
LANGUAGE plpgsql IMMUTABLE STRICT ROWS 1 AS $$
BEGIN
  IF starts_with(source, '[') THEN
    RETURN QUERY SELECT NULL::TEXT, * FROM json_array_elements_text(readable_json(source));
  ELSE
    RETURN QUERY SELECT * FROM json_each_text(readable_json(source));
  END IF;
END $$;

-- The run store.

CREATE TABLE runs (
  ordinal             BIGINT PRIMARY KEY,
  id                  TEXT COLLATE "C" NOT NULL UNIQUE,
  form                TEXT COLLATE "C" NOT NULL CHECK (form IN ('state', 'step', 'code')),
  project             TEXT COLLATE "C" NOT NULL,
  definition_id       TEXT COLLATE "C" NOT NULL,
  definition_version  BIGINT NOT NULL,
  status              TEXT COLLATE "C" NOT NULL,
  cursor_json         TEXT COLLATE "C",
  steps_used          BIGINT NOT NULL DEFAULT 0,
  max_steps           BIGINT,
  cost_usd            DOUBLE PRECISION NOT NULL DEFAULT 0,
  max_cost_usd        DOUBLE PRECISION,
  unpriced_model      TEXT COLLATE "C",
  timeout_ms          BIGINT,
  deadline_ms         BIGINT,
  idempotency_key     TEXT COLLATE "C",
  trace_id            TEXT COLLATE "C" NOT NULL,
  span_id             TEXT COLLATE "C" NOT NULL,
  root_id             TEXT COLLATE "C" NOT NULL,
  parent_id           TEXT COLLATE "C",
  parent_step_key     TEXT COLLATE "C",
  depth               BIGINT NOT NULL,
  reopened_seq        BIGINT NOT NULL DEFAULT 0,
  created_ms          BIGINT NOT NULL,
  updated_ms          BIGINT NOT NULL,
  ended_ms            BIGINT,
  correlation_json    TEXT COLLATE "C" NOT NULL,
  error_json          TEXT COLLATE "C",
  failed_step_key     TEXT COLLATE "C",
  forked_from_id      TEXT COLLATE "C",
  forked_at           TEXT COLLATE "C",
  ending_json         TEXT COLLATE "C",
  cleanup_status      TEXT COLLATE "C"
    CHECK ((ending_json IS NOT NULL) = (coalesce(cleanup_status, '') IN ('pending', 'running'))),
  cleanup_error_json  TEXT COLLATE "C",
  title               TEXT COLLATE "C",
  started_by          TEXT COLLATE "C",
  configured_cost_usd DOUBLE PRECISION,
  held_since_ms       BIGINT,
  CHECK (CASE WHEN ended_ms IS NULL THEN status = 'running'
    ELSE status IN ('succeeded', 'failed', 'timed_out', 'cancelled') END),
  CHECK ((parent_id IS NULL) = (root_id = id))
);
CREATE INDEX runs_by_status ON runs (project, status, updated_ms, id);
CREATE INDEX runs_by_definition ON runs (project, definition_id, status, updated_ms, id);
CREATE UNIQUE INDEX runs_by_key ON runs (project, index_key(idempotency_key))
  WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_root ON runs (root_id, status) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_id, parent_step_key, ordinal)
  WHERE parent_id IS NOT NULL;
CREATE INDEX runs_by_user ON runs (project, index_key(correlation_json ->> 'user_id'), ordinal)
  WHERE correlation_json ->> 'user_id' IS NOT NULL;
CREATE INDEX runs_by_trace ON runs (trace_id) WHERE parent_id IS NULL;
CREATE INDEX state_runs ON runs (ordinal) WHERE form = 'state';
CREATE INDEX state_runs_by_status ON runs (status) WHERE form = 'state';
CREATE INDEX runs_by_original ON runs (forked_from_id, ordinal) WHERE forked_from_id IS NOT NULL;

CREATE TABLE run_values (
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  name       TEXT COLLATE "C" NOT NULL,
  value_json TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (run_id, name)
);

CREATE TABLE run_counts (
  project       TEXT COLLATE "C" NOT NULL,
  definition_id TEXT COLLATE "C" NOT NULL,
  status        TEXT COLLATE "C" NOT NULL,
  count         BIGINT NOT NULL,
  PRIMARY KEY (project, definition_id, status)
);

CREATE TABLE attempts (
  id                 BIGINT PRIMARY KEY,
  run_id             TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key           TEXT COLLATE "C" NOT NULL,
  attempt            BIGINT NOT NULL,
  node_id            TEXT COLLATE "C" NOT NULL,
  agent_id           TEXT COLLATE "C",
  ask_id             TEXT COLLATE "C",
  kind               TEXT COLLATE "C" NOT NULL
    CHECK (kind IN ('task', 'agent', 'wait', 'sleep', 'function')),
  effect             TEXT COLLATE "C" NOT NULL CHECK (effect IN ('at_least_once', 'at_most_once')),
  executor           TEXT COLLATE "C" CHECK (executor IN ('local', 'worker', 'inline')),
  status             TEXT COLLATE "C" NOT NULL,
  project            TEXT COLLATE "C" NOT NULL,
  definition_id      TEXT COLLATE "C" NOT NULL,
  definition_version BIGINT NOT NULL,
  run_ordinal        BIGINT NOT NULL,
  rank               BIGINT NOT NULL,
  failures           BIGINT NOT NULL,
  is_final           BIGINT NOT NULL DEFAULT 0,
  may_have_acted     BIGINT NOT NULL,
  timeout_ms         BIGINT,
  deadline_ms        BIGINT,
  span_id            TEXT COLLATE "C" NOT NULL,
  lease_token        TEXT COLLATE "C",
  lease_owner        TEXT COLLATE "C",
  leased_ms          BIGINT,
  lease_until_ms     BIGINT,
  orphaned_ms        BIGINT,
  reclaim_until_ms   BIGINT,
  is_ended_by_lease  BIGINT NOT NULL DEFAULT 0,
  process_group      BIGINT,
  max_cost_usd       DOUBLE PRECISION,
  cost_usd           DOUBLE PRECISION,
  is_cost_estimated  BIGINT NOT NULL DEFAULT 0,
  priced_as          TEXT COLLATE "C",
  created_ms         BIGINT NOT NULL,
  started_ms         BIGINT,
  ended_ms           BIGINT,
  first_seq          BIGINT NOT NULL,
  last_seq           BIGINT,
  called_workflow    TEXT COLLATE "C",
  takes_run_input    BIGINT NOT NULL,
  usage_json         TEXT COLLATE "C",
  error_json         TEXT COLLATE "C",
  input_json         TEXT COLLATE "C",
  output_json        TEXT COLLATE "C",
  late_result_json   TEXT COLLATE "C",
  last_output        TEXT COLLATE "C",
  blocked_by         TEXT COLLATE "C"
    CHECK (blocked_by IS NULL OR blocked_by IN ('fan_out', 'budget', 'limit')),
  limit_name         TEXT COLLATE "C",
  retry_json         TEXT COLLATE "C",
  queue              TEXT COLLATE "C" NOT NULL DEFAULT '',
  files_owner        TEXT COLLATE "C",
  UNIQUE (run_id, step_key, attempt),
  CHECK (CASE WHEN ended_ms IS NULL THEN status IN ('pending', 'leased', 'started', 'orphaned', 'waiting')
    ELSE status IN ('succeeded', 'failed', 'timed_out', 'skipped') END)
);
CREATE INDEX attempts_in_order ON attempts (run_id, id);
CREATE INDEX attempts_of_asks ON attempts (run_id, ask_id, id) WHERE ask_id IS NOT NULL;
CREATE INDEX attempts_of_sleeps ON attempts (run_id, last_seq) WHERE kind = 'sleep';
CREATE INDEX attempts_with_processes ON attempts (run_id) WHERE process_group IS NOT NULL;
CREATE INDEX attempts_live ON attempts (run_id, status, blocked_by, rank, id)
  WHERE ended_ms IS NULL;
CREATE INDEX attempts_ready ON attempts
  (project, definition_id, definition_version, run_ordinal, rank, id)
  WHERE status = 'pending' AND executor = 'worker' AND blocked_by IS NULL;
CREATE INDEX attempts_ready_by_node ON attempts
  (project, definition_id, definition_version, node_id, run_ordinal, rank, id)
  WHERE status = 'pending' AND executor = 'worker' AND blocked_by IS NULL;
CREATE INDEX attempts_ready_locally ON attempts (queue, kind, run_ordinal, id)
  WHERE status = 'pending' AND executor = 'local' AND blocked_by IS NULL;

CREATE TABLE waits (
  id         BIGINT PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  project    TEXT COLLATE "C" NOT NULL,
  step_key   TEXT COLLATE "C" NOT NULL,
  kind       TEXT COLLATE "C" NOT NULL CHECK (kind IN ('event', 'ask')),
  event      TEXT COLLATE "C" NOT NULL,
  key        TEXT COLLATE "C" CHECK ((key IS NULL) = (kind = 'ask')),
  created_ms BIGINT NOT NULL,
  expires_ms BIGINT,
  who        TEXT COLLATE "C",
  UNIQUE (run_id, step_key)
);
CREATE INDEX waits_by_event ON waits (run_id, index_key(event));
CREATE INDEX waits_by_key ON waits
  (project, index_key(event), index_key(key), (expires_ms IS NULL), expires_ms, id)
  WHERE kind = 'event';
CREATE INDEX asks_by_deadline ON waits (project, coalesce(expires_ms, 9007199254740991), id)
  WHERE kind = 'ask';

CREATE TABLE events (
  ordinal      BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  project      TEXT COLLATE "C" NOT NULL,
  id           TEXT COLLATE "C" NOT NULL,
  expires_ms   BIGINT NOT NULL,
  event        TEXT COLLATE "C",
  key          TEXT COLLATE "C",
  payload_json TEXT COLLATE "C",
  sent_by      TEXT COLLATE "C"
);
CREATE UNIQUE INDEX events_by_id ON events (project, index_key(id));
CREATE INDEX events_parked ON events (project, index_key(event), index_key(key), ordinal)
  WHERE event IS NOT NULL;
CREATE INDEX events_by_expiry ON events (expires_ms);

CREATE TABLE timers (
  id       BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id   TEXT COLLATE "C" REFERENCES runs (id) ON DELETE CASCADE,
  step_key TEXT COLLATE "C" NOT NULL,
  kind     TEXT COLLATE "C" NOT NULL,
  due_ms   BIGINT NOT NULL,
  UNIQUE (run_id, step_key, kind)
);
CREATE INDEX timers_by_due ON timers (due_ms, id);
CREATE UNIQUE INDEX timers_of_no_run ON timers (kind, step_key) WHERE run_id IS NULL;

CREATE TABLE journal (
  ordinal      BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id       TEXT COLLATE "C" REFERENCES runs (id) ON DELETE CASCADE,
  seq          BIGINT NOT NULL,
  kind         TEXT COLLATE "C" NOT NULL,
  at_ms        BIGINT NOT NULL,
  payload_json TEXT COLLATE "C" NOT NULL,
  UNIQUE (run_id, seq)
);

CREATE TABLE definitions (
  project    TEXT COLLATE "C" NOT NULL,
  id         TEXT COLLATE "C" NOT NULL,
  version    BIGINT NOT NULL,
  hash       TEXT COLLATE "C" NOT NULL,
  created_ms BIGINT NOT NULL,
  body_json  TEXT COLLATE "C" NOT NULL,
  form       TEXT COLLATE "C" NOT NULL DEFAULT 'step' CHECK (form IN ('step', 'code')),
  PRIMARY KEY (project, id, version)
);
CREATE INDEX definitions_by_hash ON definitions (project, id, hash, version);

CREATE TABLE results (
  run_id      TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  node_id     TEXT COLLATE "C" NOT NULL,
  value_json  TEXT COLLATE "C" NOT NULL,
  revision    BIGINT NOT NULL DEFAULT 0,
  total_bytes BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (run_id, node_id)
);
CREATE INDEX results_by_revision ON results (run_id, revision, total_bytes);

CREATE TABLE unserved_versions (
  project            TEXT COLLATE "C" NOT NULL,
  definition_id      TEXT COLLATE "C" NOT NULL,
  definition_version BIGINT NOT NULL,
  step_key           TEXT COLLATE "C" NOT NULL,
  since_ms           BIGINT NOT NULL,
  PRIMARY KEY (project, definition_id, definition_version)
);

CREATE TABLE scopes (
  hash TEXT COLLATE "C" PRIMARY KEY,
  body TEXT COLLATE "C" NOT NULL
);

CREATE TABLE pins (
  run_id   TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  location TEXT COLLATE "C" NOT NULL,
  hash     TEXT COLLATE "C" NOT NULL REFERENCES scopes (hash),
  PRIMARY KEY (run_id, location)
);
CREATE INDEX pins_by_hash ON pins (hash);

CREATE TABLE agents (
  ordinal    BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  id         TEXT COLLATE "C" NOT NULL,
  status     TEXT COLLATE "C" NOT NULL
    CHECK (status IN ('working', 'asking', 'waiting', 'joining', 'paused', 'ended')),
  join_key   TEXT COLLATE "C",
  body_json  TEXT COLLATE "C" NOT NULL,
  is_stopped BIGINT NOT NULL DEFAULT 0,
  UNIQUE (run_id, id)
);
CREATE INDEX agents_by_status ON agents (run_id, status);
CREATE INDEX agents_by_join ON agents (run_id, join_key, status) WHERE join_key IS NOT NULL;

CREATE TABLE frames (
  id        BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id    TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id  TEXT COLLATE "C" NOT NULL,
  body_json TEXT COLLATE "C" NOT NULL
);
CREATE INDEX frames_by_agent ON frames (run_id, agent_id, id);

CREATE TABLE uploads (
  staging_dir TEXT COLLATE "C" PRIMARY KEY,
  run_id      TEXT COLLATE "C" NOT NULL,
  ask_id      TEXT COLLATE "C" NOT NULL,
  names_json  TEXT COLLATE "C"
);

CREATE TABLE permissions (
  id         BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key   TEXT COLLATE "C" NOT NULL,
  attempt_id BIGINT NOT NULL,
  request_id BIGINT NOT NULL,
  call_hash  TEXT COLLATE "C" NOT NULL,
  wait_id    BIGINT CHECK (wait_id IS NOT NULL OR coalesce(answer, '') = 'allow'),
  answer     TEXT COLLATE "C" CHECK (answer IN ('allow', 'always', 'deny'))
);
CREATE INDEX permissions_by_step ON permissions (run_id, step_key);

CREATE TABLE allowed_calls (
  run_id    TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  call_hash TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (run_id, call_hash)
);

CREATE TABLE messages (
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id   TEXT COLLATE "C" NOT NULL,
  seq        BIGINT NOT NULL,
  attempt_id BIGINT,
  text       TEXT COLLATE "C" NOT NULL,
  UNIQUE (run_id, agent_id, seq)
);

CREATE TABLE blobs (
  id      BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  project TEXT COLLATE "C" NOT NULL,
  hash    BYTEA NOT NULL,
  body    BYTEA NOT NULL,
  UNIQUE (project, hash)
);

CREATE TABLE blob_refs (
  run_id  TEXT COLLATE "C" NOT NULL,
  blob_id BIGINT NOT NULL REFERENCES blobs (id),
  seq     BIGINT NOT NULL,
  UNIQUE (run_id, blob_id)
);
CREATE INDEX blob_refs_by_blob ON blob_refs (blob_id);

CREATE TABLE checkpoints (
  id        BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id    TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  seq       BIGINT NOT NULL,
  step_key  TEXT COLLATE "C",
  agent_id  TEXT COLLATE "C",
  body_json TEXT COLLATE "C" NOT NULL
);
CREATE INDEX checkpoints_of_run ON checkpoints (run_id, id);

CREATE TABLE unfinished_forks (
  run_id  TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  fork_id TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (run_id, fork_id)
);

CREATE TABLE worktrees (
  run_id   TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id TEXT COLLATE "C" NOT NULL,
  status   TEXT COLLATE "C" NOT NULL CHECK (status IN ('in_use', 'ended', 'kept', 'removed')),
  reason   TEXT COLLATE "C" CHECK ((reason IS NOT NULL) = (status = 'kept')),
  due_ms   BIGINT CHECK ((due_ms IS NOT NULL) = (status IN ('ended', 'kept'))),
  holder   TEXT COLLATE "C" NOT NULL DEFAULT '',
  arrival  BIGINT,
  PRIMARY KEY (run_id, agent_id)
);
CREATE INDEX worktrees_by_due ON worktrees (due_ms) WHERE due_ms IS NOT NULL;

CREATE TABLE placements (
  run_id      TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  files_owner TEXT COLLATE "C" NOT NULL,
  queue       TEXT COLLATE "C" NOT NULL,
  worker_id   TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (run_id, files_owner, queue)
);
CREATE INDEX placements_by_worker ON placements (worker_id);

CREATE TABLE task_files (
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  owner      TEXT COLLATE "C" NOT NULL,
  name       TEXT COLLATE "C" NOT NULL,
  revision   BIGINT NOT NULL,
  entry_json TEXT COLLATE "C",
  PRIMARY KEY (run_id, owner, name)
);
CREATE INDEX task_files_by_revision ON task_files (run_id, owner, revision);

CREATE TABLE saved_conversations (
  id              BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id          TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  conversation_id TEXT COLLATE "C" NOT NULL,
  seq             BIGINT NOT NULL,
  root_hash       TEXT COLLATE "C" NOT NULL,
  height          BIGINT NOT NULL,
  last_entry_id   TEXT COLLATE "C" NOT NULL,
  stamps_json     TEXT COLLATE "C" NOT NULL,
  moves_json      TEXT COLLATE "C"
);
CREATE INDEX saved_conversations_by_id ON saved_conversations (run_id, conversation_id, seq, id);

CREATE TABLE conversation_imports (
  run_id TEXT COLLATE "C" PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE
);

CREATE TABLE usage_limits (
  run_id        TEXT COLLATE "C" REFERENCES runs (id) ON DELETE CASCADE,
  backend       TEXT COLLATE "C" NOT NULL,
  model_key     TEXT COLLATE "C",
  held_until_ms BIGINT NOT NULL,
  resets_at_ms  BIGINT
);
CREATE INDEX usage_limits_by_run ON usage_limits (run_id);
CREATE UNIQUE INDEX usage_limits_by_model ON usage_limits
  (coalesce(run_id, ''), backend, coalesce(model_key, ''));

CREATE TABLE spend (
  project   TEXT COLLATE "C" NOT NULL,
  dimension TEXT COLLATE "C" NOT NULL
    CHECK (dimension IN ('workflow', 'model', 'person', 'total')),
  period    TEXT COLLATE "C" NOT NULL CHECK (period IN ('quarter_hour', 'day', 'all_time')),
  start_ms  BIGINT NOT NULL,
  name      TEXT COLLATE "C" NOT NULL,
  usd       DOUBLE PRECISION NOT NULL,
  peak_usd  DOUBLE PRECISION NOT NULL
);
CREATE UNIQUE INDEX spend_by_name ON spend (project, dimension, period, start_ms, index_key(name));

CREATE TABLE schedules (
  key         TEXT COLLATE "C" PRIMARY KEY,
  owed_ms     BIGINT,
  last_ms     BIGINT,
  last_run_id TEXT COLLATE "C"
);

CREATE TABLE schedule_ticks (
  key     TEXT COLLATE "C" PRIMARY KEY REFERENCES schedules (key) ON DELETE CASCADE,
  due_ms  BIGINT NOT NULL,
  outcome TEXT COLLATE "C" NOT NULL CHECK (outcome IN ('started', 'skipped', 'failed', 'missed')),
  error   TEXT COLLATE "C" CHECK ((error IS NOT NULL) = (outcome = 'failed')),
  count   BIGINT NOT NULL
);

CREATE TABLE notifications (
  id         BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  message_id TEXT COLLATE "C" NOT NULL,
  tries      BIGINT NOT NULL DEFAULT 0,
  created_ms BIGINT NOT NULL,
  body       TEXT COLLATE "C" NOT NULL,
  is_held    BIGINT NOT NULL DEFAULT 0 CHECK (is_held IN (0, 1))
);
CREATE INDEX notifications_by_run ON notifications (run_id);
CREATE INDEX notifications_by_hold ON notifications (is_held, id);

CREATE TABLE signing_keys (
  purpose TEXT COLLATE "C" PRIMARY KEY,
  secret  TEXT COLLATE "C" NOT NULL
);

CREATE TABLE deliveries (
  id          BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  project     TEXT COLLATE "C" NOT NULL,
  webhook     TEXT COLLATE "C" NOT NULL,
  digest      TEXT COLLATE "C" NOT NULL,
  type        TEXT COLLATE "C",
  user_id     TEXT COLLATE "C",
  status      TEXT COLLATE "C" NOT NULL
    CHECK (status IN ('pending', 'acted', 'ignored', 'failed')),
  reason      TEXT COLLATE "C" CHECK ((reason IS NOT NULL) = (status IN ('ignored', 'failed'))),
  repeats     BIGINT NOT NULL DEFAULT 0,
  received_ms BIGINT NOT NULL
);
CREATE INDEX deliveries_pending ON deliveries (id) WHERE status = 'pending';
CREATE INDEX deliveries_by_status ON deliveries (project, status, id);
CREATE INDEX deliveries_by_webhook ON deliveries (project, webhook, status, id);
CREATE INDEX deliveries_by_age ON deliveries (project, status, received_ms);
CREATE INDEX deliveries_by_digest ON deliveries (digest, id);
CREATE INDEX deliveries_by_user ON deliveries (project, index_key(user_id))
  WHERE user_id IS NOT NULL;

CREATE TABLE delivery_contents (
  delivery_id  BIGINT PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
  content_json TEXT COLLATE "C" NOT NULL
);

CREATE TABLE delivery_actions (
  delivery_id BIGINT NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
  kind        TEXT COLLATE "C" NOT NULL CHECK (kind IN ('workflow', 'event')),
  target      TEXT COLLATE "C" NOT NULL,
  occurrence  BIGINT NOT NULL,
  outcome     TEXT COLLATE "C" NOT NULL CHECK (outcome IN ('started', 'delivered', 'parked')),
  run_id      TEXT COLLATE "C" REFERENCES runs (id) ON DELETE SET NULL,
  event_id    TEXT COLLATE "C" CHECK ((event_id IS NOT NULL) = (kind = 'event')),
  PRIMARY KEY (delivery_id, kind, target, occurrence)
);
CREATE INDEX delivery_actions_by_run ON delivery_actions (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX delivery_actions_by_event ON delivery_actions (event_id) WHERE event_id IS NOT NULL;

CREATE TABLE seen_deliveries (
  digest TEXT COLLATE "C" PRIMARY KEY
);

CREATE TABLE limit_state (
  id                 BIGINT PRIMARY KEY CHECK (id = 1),
  config_hash        TEXT COLLATE "C" NOT NULL,
  position           BIGINT NOT NULL,
  last_older_ordinal BIGINT NOT NULL
);

CREATE TABLE limit_places (
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  attempt_id BIGINT,
  allowance  TEXT COLLATE "C" NOT NULL,
  kind       TEXT COLLATE "C" NOT NULL CHECK (kind IN ('runs', 'steps', 'rate')),
  limit_name TEXT COLLATE "C" NOT NULL,
  per_value  TEXT COLLATE "C" NOT NULL,
  project    TEXT COLLATE "C" NOT NULL,
  CHECK ((kind = 'runs') = (attempt_id IS NULL))
);
CREATE INDEX limit_places_by_holder ON limit_places (run_id, coalesce(attempt_id, 0));
CREATE INDEX limit_places_by_allowance ON limit_places (allowance);
CREATE INDEX limit_places_by_limit ON limit_places (limit_name, kind, per_value, project);

CREATE TABLE limit_queues (
  id             TEXT COLLATE "C" PRIMARY KEY,
  needs_json     TEXT COLLATE "C" NOT NULL,
  fair_key       TEXT COLLATE "C",
  node_key       TEXT COLLATE "C",
  project        TEXT COLLATE "C" NOT NULL,
  allowance      TEXT COLLATE "C" NOT NULL,
  limit_name     TEXT COLLATE "C" NOT NULL,
  is_unserved    BIGINT NOT NULL DEFAULT 0,
  position       BIGINT NOT NULL,
  first_position BIGINT NOT NULL,
  moves          BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX limit_queues_in_order ON limit_queues
  (allowance, is_unserved, position, first_position);
CREATE INDEX limit_queues_by_limit ON limit_queues (limit_name, position, first_position);
CREATE INDEX limit_queues_by_fair_key ON limit_queues (fair_key) WHERE fair_key IS NOT NULL;
CREATE INDEX limit_queues_by_node ON limit_queues (node_key) WHERE node_key IS NOT NULL;
CREATE INDEX limit_queues_unserved ON limit_queues (node_key) WHERE is_unserved = 1;

CREATE TABLE limit_waiters (
  position   BIGINT PRIMARY KEY,
  queue_id   TEXT COLLATE "C" NOT NULL,
  run_id     TEXT COLLATE "C" NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  attempt_id BIGINT
);
CREATE INDEX limit_waiters_in_order ON limit_waiters (queue_id, position);
CREATE INDEX limit_waiters_by_holder ON limit_waiters (run_id, coalesce(attempt_id, 0));

CREATE TABLE limit_starts (
  limit_name TEXT COLLATE "C" NOT NULL,
  per_value  TEXT COLLATE "C" NOT NULL,
  project    TEXT COLLATE "C" NOT NULL,
  started_ms BIGINT NOT NULL
);
CREATE INDEX limit_starts_by_value ON limit_starts (limit_name, per_value, started_ms);
CREATE INDEX limit_starts_by_time ON limit_starts (limit_name, started_ms);

CREATE TABLE limit_spend (
  limit_name TEXT COLLATE "C" NOT NULL,
  per_value  TEXT COLLATE "C" NOT NULL,
  project    TEXT COLLATE "C" NOT NULL,
  until_ms   BIGINT NOT NULL,
  spent      BIGINT NOT NULL,
  peak       BIGINT NOT NULL,
  PRIMARY KEY (limit_name, per_value)
);
CREATE INDEX limit_spend_by_end ON limit_spend (until_ms);

CREATE TABLE removals (
  root_id TEXT COLLATE "C" PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE
);

CREATE TABLE charges_to_trace (
  id         BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  attempt_id BIGINT NOT NULL UNIQUE REFERENCES attempts (id) ON DELETE CASCADE
);

CREATE TABLE counters (
  id                BIGINT PRIMARY KEY CHECK (id = 1),
  traced_ordinal    BIGINT NOT NULL,
  unwiped_deletions BIGINT NOT NULL,
  clock_corrections BIGINT NOT NULL
);

-- The trace store.

CREATE TABLE settings (
  name  TEXT COLLATE "C" PRIMARY KEY,
  value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE traces (
  id           BIGINT PRIMARY KEY,
  project      TEXT COLLATE "C" NOT NULL,
  trace_id     TEXT COLLATE "C" NOT NULL,
  start_us     BIGINT NOT NULL,
  horizon_us   BIGINT NOT NULL,
  latest_us    BIGINT NOT NULL,
  duration_us  BIGINT NOT NULL,
  cost_usd     DOUBLE PRECISION NOT NULL,
  tokens       DOUBLE PRECISION NOT NULL,
  status       TEXT COLLATE "C" NOT NULL CHECK (status IN ('unset', 'ok', 'error', 'cancelled')),
  name         TEXT COLLATE "C" NOT NULL,
  kind         TEXT COLLATE "C" NOT NULL,
  user_id      TEXT COLLATE "C",
  session_id   TEXT COLLATE "C",
  summary_json TEXT COLLATE "C" NOT NULL,
  thread_id    TEXT COLLATE "C",
  environment  TEXT COLLATE "C",
  tags_json    TEXT COLLATE "C",
  UNIQUE (project, trace_id)
);
CREATE INDEX traces_by_start ON traces (project, start_us, id);
CREATE INDEX traces_by_duration ON traces (project, duration_us, id);
CREATE INDEX traces_by_cost ON traces (project, cost_usd, id);
CREATE INDEX traces_by_tokens ON traces (project, tokens, id);
CREATE INDEX traces_by_name ON traces (project, index_key(name), start_us, id);
CREATE INDEX traces_by_status ON traces (project, status, start_us, id) WHERE status <> 'ok';
CREATE INDEX traces_by_user ON traces (project, index_key(user_id), start_us, id)
  WHERE user_id IS NOT NULL;
CREATE INDEX traces_by_session ON traces (project, index_key(session_id), start_us, id)
  WHERE session_id IS NOT NULL;
CREATE INDEX traces_by_thread ON traces (project, index_key(thread_id), start_us, id)
  WHERE thread_id IS NOT NULL;
CREATE INDEX traces_by_environment ON traces (project, index_key(environment), start_us, id)
  WHERE environment IS NOT NULL;

CREATE TABLE spans (
  id          BIGINT PRIMARY KEY,
  span_id     TEXT COLLATE "C" NOT NULL,
  start_us    BIGINT NOT NULL,
  end_us      BIGINT,
  received_ms BIGINT NOT NULL,
  model       TEXT COLLATE "C",
  user_id     TEXT COLLATE "C",
  head_json   TEXT COLLATE "C" NOT NULL,
  input_json  TEXT COLLATE "C",
  output_json TEXT COLLATE "C"
);
CREATE UNIQUE INDEX spans_by_id ON spans ((id >> 22), span_id);
CREATE INDEX spans_by_user ON spans (index_key(user_id)) WHERE user_id IS NOT NULL;

CREATE TABLE spend_below (
  trace      BIGINT NOT NULL REFERENCES traces (id) ON DELETE CASCADE,
  span_id    TEXT COLLATE "C" NOT NULL,
  spend_json TEXT COLLATE "C" NOT NULL,
  PRIMARY KEY (trace, span_id)
);

CREATE TABLE words_to_remove (
  span BIGINT NOT NULL,
  part BIGINT NOT NULL,
  text TEXT COLLATE "C" NOT NULL
);

CREATE TABLE scores (
  id           BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  project      TEXT COLLATE "C" NOT NULL,
  score_id     TEXT COLLATE "C" NOT NULL,
  trace_id     TEXT COLLATE "C" NOT NULL,
  scorer_id    TEXT COLLATE "C" NOT NULL,
  value        DOUBLE PRECISION NOT NULL,
  timestamp_ms BIGINT NOT NULL,
  user_id      TEXT COLLATE "C",
  body_json    TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX scores_by_id ON scores (project, index_key(score_id));
CREATE INDEX scores_by_trace ON scores (project, trace_id, index_key(scorer_id), value);
CREATE INDEX scores_by_time ON scores (project, timestamp_ms, id);
CREATE INDEX scores_by_scorer ON scores (project, index_key(scorer_id), timestamp_ms, id);
CREATE INDEX scores_by_user ON scores (project, index_key(user_id)) WHERE user_id IS NOT NULL;

CREATE TABLE ingest_keys (
  hash        TEXT COLLATE "C" PRIMARY KEY,
  received_ms BIGINT NOT NULL
);
CREATE INDEX ingest_keys_by_age ON ingest_keys (received_ms);

CREATE TABLE forward_queue (
  id   BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY,
  span BIGINT NOT NULL UNIQUE
);

CREATE TABLE audit (
  id           BIGINT PRIMARY KEY,
  audit_id     TEXT COLLATE "C" NOT NULL,
  timestamp_ms BIGINT NOT NULL,
  principal    TEXT COLLATE "C" NOT NULL,
  action       TEXT COLLATE "C" NOT NULL,
  project      TEXT COLLATE "C" NOT NULL,
  resource     TEXT COLLATE "C",
  result       TEXT COLLATE "C" NOT NULL CHECK (result IN ('allowed', 'refused')),
  by_name      TEXT COLLATE "C"
);
CREATE INDEX audit_by_time ON audit (project, timestamp_ms);
CREATE INDEX audit_by_action ON audit (project, action, timestamp_ms);

-- The search index. A row's id is that of a part of a span.
CREATE TABLE words (
  term      TEXT COLLATE "C" NOT NULL,
  id        BIGINT NOT NULL,
  positions INTEGER[] NOT NULL,
  PRIMARY KEY (term, id)
);

-- Whether the phrase's other terms come just before one of `ends`, in that part of a span.
CREATE FUNCTION ends_phrase(phrase TEXT[], part BIGINT, ends INTEGER[]) RETURNS BOOLEAN
LANGUAGE plpgsql STABLE AS $$
BEGIN
  FOR back IN 1 .. cardinality(phrase) - 1 LOOP
    ends := ARRAY(
      SELECT unnest(ends) INTERSECT SELECT unnest(positions) + back FROM words
      WHERE term = left(phrase[cardinality(phrase) - back], 256) COLLATE "C" AND id = part);
    IF cardinality(ends) = 0 THEN RETURN false; END IF;
  END LOOP;
  RETURN true;
END $$;

INSERT INTO counters VALUES (1, 0, 0, 0);
INSERT INTO limit_state VALUES (1, '', 0, 0);
INSERT INTO settings VALUES
  ('redact_key', encode(sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 'hex')),
  ('syncs', '0');

-- Writers of traces take turns. If the lock on `fence` is free, the daemon has lost the lead.
CREATE FUNCTION begin_trace_write(fence BIGINT) RETURNS VOID LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(x'5241594C'::INTEGER, 2);
  IF pg_try_advisory_xact_lock_shared(fence) THEN
    RAISE 'this daemon no longer leads' USING ERRCODE = 'RAY01';
  END IF;
END $$;

-- SQLite's triggers. The one that holds the journal's last ordinal is not needed, since a sequence
-- never repeats.

CREATE FUNCTION count_run() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP <> 'INSERT' THEN
    UPDATE run_counts SET count = count - 1
    WHERE project = OLD.project AND definition_id = OLD.definition_id AND status = OLD.status;
  END IF;
  IF TG_OP <> 'DELETE' THEN
    INSERT INTO run_counts VALUES (NEW.project, NEW.definition_id, NEW.status, 1)
    ON CONFLICT (project, definition_id, status) DO UPDATE SET count = run_counts.count + 1;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER count_run AFTER INSERT OR UPDATE OF status OR DELETE ON runs
FOR EACH ROW EXECUTE FUNCTION count_run();

CREATE FUNCTION drop_blob_refs_of_run() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM blob_refs WHERE run_id = OLD.id;
  RETURN NULL;
END $$;
CREATE TRIGGER drop_blob_refs_of_run AFTER DELETE ON runs
FOR EACH ROW EXECUTE FUNCTION drop_blob_refs_of_run();

CREATE FUNCTION drop_blob_refs_of_unfinished_fork() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM blob_refs
  WHERE run_id = OLD.fork_id AND NOT EXISTS (SELECT 1 FROM runs WHERE id = OLD.fork_id);
  RETURN NULL;
END $$;
CREATE TRIGGER drop_blob_refs_of_unfinished_fork AFTER DELETE ON unfinished_forks
FOR EACH ROW EXECUTE FUNCTION drop_blob_refs_of_unfinished_fork();

CREATE FUNCTION drop_unreferenced_blob() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM blobs
  WHERE id = OLD.blob_id AND NOT EXISTS (SELECT 1 FROM blob_refs WHERE blob_id = OLD.blob_id);
  RETURN NULL;
END $$;
CREATE TRIGGER drop_unreferenced_blob AFTER DELETE ON blob_refs
FOR EACH ROW EXECUTE FUNCTION drop_unreferenced_blob();

CREATE FUNCTION drop_unpinned_scope() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM scopes
  WHERE hash = OLD.hash AND NOT EXISTS (SELECT 1 FROM pins WHERE hash = OLD.hash);
  RETURN NULL;
END $$;
CREATE TRIGGER drop_unpinned_scope AFTER DELETE ON pins
FOR EACH ROW EXECUTE FUNCTION drop_unpinned_scope();
