-- Gives a column to each fact that was read from a NULL, a value's type or a piece of a step key.
-- A wait or a sleep also becomes an attempt from its first moment.

ALTER TABLE attempts RENAME TO old_attempts;

CREATE TABLE attempts (
  id                 INTEGER PRIMARY KEY,
  run_id             TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key           TEXT NOT NULL,
  attempt            INTEGER NOT NULL,
  -- The part of the workflow that the step runs: a node's id, or a state's file name.
  node_id            TEXT NOT NULL,
  agent_id           TEXT,
  ask_id             TEXT,
  kind               TEXT NOT NULL
    CHECK (kind = 'task' OR kind = 'agent' OR kind = 'wait' OR kind = 'sleep' OR kind = 'function'),
  effect             TEXT NOT NULL CHECK (effect IN ('at_least_once', 'at_most_once')),
  executor           TEXT CHECK (executor = 'local' OR executor = 'worker' OR executor = 'inline'),
  status             TEXT NOT NULL,
  -- Copied from the run, so that one index is the workers' whole queue.
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  definition_version INTEGER NOT NULL,
  run_ordinal        INTEGER NOT NULL,
  -- Its place among the members of a fan-out.
  rank               INTEGER NOT NULL,
  -- The step's failures that count against its retries, this attempt's included once it has ended.
  failures           INTEGER NOT NULL,
  -- It failed, and the step had no retry left.
  is_final           INTEGER NOT NULL DEFAULT 0,
  -- An at_most_once step has begun, and has neither succeeded nor said that it had no effect.
  may_have_acted     INTEGER NOT NULL,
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
  -- The share of its run's budget that a turn in flight was given.
  max_cost_usd       REAL,
  cost_usd           REAL,
  is_cost_estimated  INTEGER NOT NULL DEFAULT 0,
  -- The model whose rates were used, when the attempt's own had none.
  priced_as          TEXT,
  created_ms         INTEGER NOT NULL,
  started_ms         INTEGER,
  ended_ms           INTEGER,
  -- The stretch of the run's journal that the attempt lasted for.
  first_seq          INTEGER NOT NULL,
  last_seq           INTEGER,
  -- For a state of another workflow, the locator by which the run's own workflow entered that one.
  called_workflow    TEXT,
  -- The run's input is not copied into every step that takes it.
  takes_run_input    INTEGER NOT NULL,
  usage_json         TEXT,
  error_json         TEXT,
  input_json         TEXT,
  output_json        TEXT,
  -- The output of a step that was done, but whose run had failed by the time its worker said so.
  late_result_json   TEXT,
  -- The end of what a step had printed when it was cut off, which no journal row holds.
  last_output        TEXT,
  -- What keeps a pending attempt out of the queue.
  blocked_by         TEXT
    CHECK (blocked_by IS NULL OR blocked_by = 'fan_out' OR blocked_by = 'budget' OR blocked_by = 'limit'),
  UNIQUE (run_id, step_key, attempt),
  CHECK (iif(ended_ms IS NULL,
    status = 'pending' OR status = 'leased' OR status = 'started' OR status = 'orphaned'
      OR status = 'waiting',
    status = 'succeeded' OR status = 'failed' OR status = 'timed_out' OR status = 'skipped'))
) STRICT;

-- An agent's step key is "agent/STATE.md[3]", and a node's "node", "node[3]" or "node/branch".
INSERT INTO attempts
SELECT id, run_id, step_key, attempt,
  iif(is_of_agent,
    substr(after_agent, 1, length(rtrim(rtrim(after_agent, '/askwit'), '0123456789]')) - 1),
    substr(step_key, 1, instr(replace(step_key, '[', '/') || '/', '/') - 1)),
  iif(is_of_agent, substr(step_key, 1, instr(step_key, '/') - 1), NULL),
  iif(is_of_agent AND kind = 'wait', input_json ->> 'id', NULL),
  kind, effect, executor, status,
  project, definition_id, definition_version, run_ordinal, rank, failures,
  coalesce(
    (is_ended_by_lease OR status = 'timed_out') AND (
      error_json ->> 'class' NOT IN ('retryable', 'unservable')
      OR (status = 'timed_out' AND has_begun_once)
      OR (SELECT payload_json ->> 'attempts_left' <= 0 FROM journal
          WHERE journal.run_id = old.run_id AND seq = last_seq AND error_json IS NOT NULL)),
    0),
  NOT is_of_agent AND has_begun_once AND NOT is_ended_by_lease,
  timeout_ms, deadline_ms, span_id,
  coalesce(lease_token, iif(process_group IS NULL, NULL, lower(hex(randomblob(12))))),
  lease_owner, leased_ms, lease_until_ms, orphaned_ms, reclaim_until_ms, is_ended_by_lease,
  process_group, max_cost_usd, cost_usd, 0 AS is_cost_estimated, NULL AS priced_as, created_ms,
  started_ms, ended_ms, first_seq, last_seq, NULL AS called_workflow, takes_run_input, usage_json,
  error_json, input_json, output_json, NULL AS late_result_json, NULL AS last_output,
  iif(is_held AND status = 'pending', iif(is_of_agent, 'budget', 'fan_out'), NULL)
FROM (
  SELECT *, (SELECT form = 'state' FROM runs WHERE runs.id = run_id) AS is_of_agent,
    substr(step_key, instr(step_key, '/') + 1) AS after_agent,
    effect = 'at_most_once' AND started_ms IS NOT NULL AS has_begun_once
  FROM old_attempts) AS old;

-- Finds where a wait began, without reading back past all that other agents have journalled since.
CREATE INDEX journal_waits ON journal (run_id, payload_json ->> 'step_key', seq)
  WHERE kind = 'run_waiting';

-- A closed wait began at the row that told of it.
UPDATE attempts SET (created_ms, first_seq) = (
  SELECT coalesce(at_ms, created_ms), coalesce(max(seq), first_seq) FROM journal
  WHERE journal.run_id = attempts.run_id AND journal.kind = 'run_waiting'
    AND payload_json ->> 'step_key' = +step_key AND seq <= first_seq)
WHERE kind = 'wait' AND status <> 'skipped';

-- An agent kept these two facts itself. They go to the latest attempt at its state.
CREATE TEMP TABLE agent_steps AS
SELECT run_id, id AS agent_id, status, body_json, state,
  id || '/' || state || '[' || (
    SELECT value - 1 FROM json_each(body_json, '$.counts.visits') WHERE key = state) || ']'
    AS step_key
FROM (SELECT *, body_json ->> '$.place.state' AS state FROM agents WHERE status <> 'ended');

UPDATE attempts SET
  failures = coalesce(body_json ->> '$.progress.failures', 0),
  may_have_acted = coalesce(body_json ->> 'mayHaveActed', 0)
FROM agent_steps AS step
WHERE attempts.id = (
  SELECT max(id) FROM attempts AS own WHERE own.run_id = step.run_id AND own.step_key = step.step_key);

UPDATE agents SET body_json = json_patch(
  json_remove(body_json, '$.mayHaveActed', '$.progress.failures', '$.place', '$.given', '$.rest'),
  json_object('location', body_json -> 'place', 'inputs', body_json -> 'given',
    'suspension', body_json -> 'rest'));

-- A "sleep" timer was also the wait for a usage limit, and a "retry" of no step the rest of a walk.
UPDATE timers SET kind = 'continue' WHERE kind = 'retry' AND step_key = '';
UPDATE timers SET
  kind = iif(status = 'waiting', 'sleep', 'usage_limit'),
  step_key = timers.step_key || iif(status = 'waiting', '/sleep', '')
FROM agent_steps AS step
WHERE kind = 'sleep' AND timers.run_id = step.run_id AND timers.step_key = step.step_key;

-- The waits and sleeps that had no attempt: those that are open, and a step run's past sleeps.
CREATE TEMP TABLE unrecorded (
  run_id, step_key, node_id, agent_id, ask_id, kind, input_json,
  created_ms, first_seq, ended_ms, last_seq, wait_id);

INSERT INTO unrecorded
SELECT waits.run_id, waits.step_key, coalesce(state, waits.step_key), agent_id,
  iif(key IS NULL, event, NULL), 'wait', detail_json, created_ms,
  (SELECT max(seq) FROM journal WHERE journal.run_id = waits.run_id AND kind = 'run_waiting'
     AND payload_json ->> 'step_key' = +waits.step_key),
  NULL, NULL, id
FROM waits LEFT JOIN agent_steps AS step ON step.run_id = waits.run_id
  AND agent_id = substr(waits.step_key, 1, instr(waits.step_key, '/') - 1)
ORDER BY id;

INSERT INTO unrecorded
SELECT timers.run_id, timers.step_key, coalesce(state, timers.step_key), agent_id, NULL, 'sleep',
  NULL, at_ms, seq + 1, NULL, NULL, NULL
FROM timers LEFT JOIN agent_steps AS step
    ON step.run_id = timers.run_id AND step.step_key || '/sleep' = timers.step_key
  JOIN journal ON journal.run_id = timers.run_id AND seq = (
    SELECT max(seq) FROM journal AS told WHERE told.run_id = timers.run_id
      AND (agent_id IS NULL OR (told.kind = 'agent_resting' AND told.payload_json ->> 'agent_id' = agent_id)))
WHERE timers.kind = 'sleep';

INSERT INTO unrecorded
SELECT runs.id, node.value ->> 'id', node.value ->> 'id', NULL, NULL, 'sleep', NULL,
  came.at_ms, came.seq + 1, went.at_ms, went.seq, NULL
FROM definitions JOIN json_each(body_json, '$.steps') AS node
  CROSS JOIN runs ON form = 'step' AND runs.project = definitions.project
    AND definition_id = definitions.id AND definition_version = version
  CROSS JOIN journal AS went ON went.run_id = runs.id AND went.kind = 'run_cursor'
    AND went.payload_json ->> 'index' = node.key + 1
  CROSS JOIN journal AS came ON came.run_id = runs.id AND came.seq = went.seq - 1
WHERE node.value ->> 'kind' IN ('sleep', 'sleep_until')
  AND NOT EXISTS (SELECT 1 FROM attempts WHERE run_id = runs.id AND step_key = node.value ->> 'id')
GROUP BY runs.id, node.key HAVING went.seq = min(went.seq);

INSERT INTO attempts (run_id, step_key, attempt, node_id, agent_id, ask_id, kind, effect, status,
  project, definition_id, definition_version, run_ordinal, rank, failures, may_have_acted, span_id,
  created_ms, ended_ms, first_seq, last_seq, takes_run_input, input_json)
SELECT run_id, step_key,
  (SELECT count(*) FROM old_attempts AS old WHERE old.run_id = new.run_id AND old.step_key = new.step_key),
  node_id, agent_id, ask_id, kind, 'at_least_once', iif(new.ended_ms IS NULL, 'waiting', 'succeeded'),
  project, definition_id, definition_version, ordinal, 0, 0, 0, lower(hex(randomblob(8))),
  new.created_ms, new.ended_ms, first_seq, last_seq, 0, input_json
FROM unrecorded AS new JOIN runs ON runs.id = run_id ORDER BY new.rowid;

-- The waits that are open, for finding one by what it waits for. Each has its attempt's id.
ALTER TABLE waits RENAME TO old_waits;
CREATE TABLE waits (
  id         INTEGER PRIMARY KEY REFERENCES attempts (id) ON DELETE CASCADE,
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  project    TEXT NOT NULL,
  step_key   TEXT NOT NULL,
  kind       TEXT NOT NULL CHECK (kind IN ('event', 'ask')),
  -- An ask waits for a signal that is named by the ask's id.
  event      TEXT NOT NULL,
  key        TEXT CHECK ((key IS NULL) = (kind = 'ask')),
  created_ms INTEGER NOT NULL,
  expires_ms INTEGER,
  UNIQUE (run_id, step_key)
) STRICT;
INSERT INTO waits
SELECT attempts.id, run_id, old.project, step_key, iif(key IS NULL, 'ask', 'event'), event, key,
  old.created_ms, expires_ms
FROM old_waits AS old JOIN attempts USING (run_id, step_key) WHERE status = 'waiting';

-- Attempts whose cost has changed with no journal row to say so: while a turn streams, or after the
-- attempt has ended. A row goes once its trace has the cost.
CREATE TABLE charges_to_trace (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  attempt_id INTEGER NOT NULL UNIQUE REFERENCES attempts (id) ON DELETE CASCADE
) STRICT;

DROP TABLE old_waits;
DROP TABLE old_attempts;
DROP TABLE unrecorded;
DROP TABLE agent_steps;
DROP INDEX journal_waits;

CREATE INDEX attempts_in_order ON attempts (run_id);
CREATE INDEX attempts_live ON attempts (run_id, status, blocked_by, rank) WHERE ended_ms IS NULL;
CREATE INDEX attempts_ready
  ON attempts (project, definition_id, definition_version, run_ordinal, rank)
  WHERE status = 'pending' AND executor = 'worker' AND blocked_by IS NULL;
-- For a worker whose code can serve only some nodes of a version.
CREATE INDEX attempts_ready_by_node
  ON attempts (project, definition_id, definition_version, node_id, run_ordinal, rank)
  WHERE status = 'pending' AND executor = 'worker' AND blocked_by IS NULL;
CREATE INDEX attempts_ready_locally ON attempts (kind, run_ordinal)
  WHERE status = 'pending' AND executor = 'local' AND blocked_by IS NULL;
CREATE INDEX attempts_of_asks ON attempts (run_id, ask_id) WHERE ask_id IS NOT NULL;
CREATE INDEX attempts_of_sleeps ON attempts (run_id, last_seq) WHERE kind = 'sleep';
CREATE INDEX attempts_with_processes ON attempts (run_id) WHERE process_group IS NOT NULL;

CREATE INDEX waits_by_event ON waits (run_id, event);
CREATE INDEX waits_by_key ON waits (project, event, key, expires_ms IS NULL, expires_ms)
  WHERE kind = 'event';
CREATE INDEX asks_by_deadline ON waits (coalesce(expires_ms, 9007199254740991)) WHERE kind = 'ask';

-- A child's pin was a number for a step workflow, and a text for a state workflow.
UPDATE run_values SET name = 'child_pins', value_json = (
  SELECT json_group_object(key, iif(type = 'text',
    json_object('form', 'state', 'version', 1, 'location', value),
    json_object('form', 'step', 'version', value)))
  FROM json_each(value_json))
WHERE name = 'versions';

-- The marks held four unrelated things. Usage limits are not carried over: the next turn meets them.
CREATE TABLE usage_limits (
  -- The daemon's runs share one login. A command line's run has its own, and is named here.
  run_id        TEXT REFERENCES runs (id) ON DELETE CASCADE,
  backend       TEXT NOT NULL,
  -- The models that it holds. One that names none holds them all.
  model_key     TEXT,
  held_until_ms INTEGER NOT NULL,
  resets_at_ms  INTEGER
) STRICT;
CREATE INDEX usage_limits_by_run ON usage_limits (run_id);
CREATE UNIQUE INDEX usage_limits_by_model
  ON usage_limits (coalesce(run_id, ''), backend, coalesce(model_key, ''));

-- In billionths of a dollar. The peak stays when an estimate is corrected downwards.
CREATE TABLE project_spend (
  project TEXT PRIMARY KEY,
  spent   INTEGER NOT NULL,
  peak    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO project_spend
SELECT substr(name, 7), value,
  max(value, coalesce((SELECT value FROM marks AS peak WHERE peak.name = 'peak_' || marks.name), 0))
FROM marks WHERE name GLOB 'spent/*';

CREATE TABLE counters (
  id                INTEGER PRIMARY KEY CHECK (id = 1),
  -- How far tracing has read the journal.
  traced_ordinal    INTEGER NOT NULL,
  -- Deletions whose freed pages have not been wiped yet.
  unwiped_deletions INTEGER NOT NULL,
  -- How often the clock was put back far enough for schedules to repeat their times.
  clock_corrections INTEGER NOT NULL
) STRICT;
INSERT INTO counters SELECT 1,
  coalesce(max(value) FILTER (WHERE name = 'traces'), 0),
  coalesce(max(value) FILTER (WHERE name = 'unwiped'), 0),
  coalesce(max(value) FILTER (WHERE name = 'clock_corrections'), 0)
FROM marks;
DROP TABLE marks;
