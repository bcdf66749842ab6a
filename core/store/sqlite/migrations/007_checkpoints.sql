-- What a run needs in order to go back to an earlier step.

-- Content-addressed data: the entries of conversations, and the files of workspaces.
CREATE TABLE blobs (
  id      INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  hash    BLOB NOT NULL,
  -- Deflated.
  body    BLOB NOT NULL,
  UNIQUE (project, hash)
) STRICT;

CREATE TABLE blob_refs (
  -- No foreign key, since a fork gets its references before it is a run. Triggers delete them.
  run_id  TEXT NOT NULL,
  blob_id INTEGER NOT NULL REFERENCES blobs (id),
  -- How long the run's journal was when it first needed the blob.
  seq     INTEGER NOT NULL,
  UNIQUE (run_id, blob_id)
) STRICT;
CREATE INDEX blob_refs_by_blob ON blob_refs (blob_id);

CREATE TRIGGER drop_blob_refs_of_run AFTER DELETE ON runs
BEGIN
  DELETE FROM blob_refs WHERE run_id = OLD.id;
END;

CREATE TRIGGER drop_unreferenced_blob AFTER DELETE ON blob_refs
WHEN NOT EXISTS (SELECT 1 FROM blob_refs WHERE blob_id = OLD.blob_id)
BEGIN
  DELETE FROM blobs WHERE id = OLD.blob_id;
END;

-- A conversation as one turn left it. Rows are never changed, and the newest is the current one.
CREATE TABLE saved_conversations (
  id              INTEGER PRIMARY KEY,
  run_id          TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  conversation_id TEXT NOT NULL,
  -- How long the run's journal was when it was saved.
  seq             INTEGER NOT NULL,
  root_hash       TEXT NOT NULL,
  -- How many levels of lists stand above the entries.
  height          INTEGER NOT NULL,
  last_entry_id   TEXT NOT NULL,
  stamps_json     TEXT NOT NULL,
  -- In a fork's copy: the original's folders that it mentions, each with the fork's own.
  moves_json      TEXT
) STRICT;
CREATE INDEX saved_conversations_by_id ON saved_conversations (run_id, conversation_id, seq);

-- What one step changed: an agent's place and stack, or a step run's state. Rows are never changed.
CREATE TABLE checkpoints (
  id        INTEGER PRIMARY KEY,
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  -- How long the run's journal was.
  seq       INTEGER NOT NULL,
  -- Null for what the run held when its checkpoints began: at a fork, or at this upgrade.
  step_key  TEXT,
  agent_id  TEXT,
  body_json TEXT NOT NULL
) STRICT;
CREATE INDEX checkpoints_of_run ON checkpoints (run_id);

INSERT INTO checkpoints (run_id, seq, agent_id, body_json)
SELECT run_id, (SELECT max(seq) + 1 FROM journal WHERE journal.run_id = held.run_id), agent_id, body
FROM (
  SELECT run_id, id AS agent_id, json_object('agent', json(body_json)) AS body, ordinal FROM agents
  UNION ALL SELECT run_id, agent_id, json_object('pushed', json(body_json)), id FROM frames) AS held
  JOIN runs ON runs.id = run_id
WHERE status <> 'succeeded' ORDER BY body -> 'agent' IS NULL, held.ordinal;

-- A step run's state is known only as the furthest step that has reported left it.
INSERT INTO checkpoints (run_id, seq, step_key, body_json)
SELECT run_id, 0,
  (SELECT step_key FROM attempts WHERE attempts.run_id = run_values.run_id
     AND (status = 'succeeded' OR late_result_json IS NOT NULL) ORDER BY id DESC LIMIT 1),
  json_object('state', json(value_json), 'isSummary', 1)
FROM run_values WHERE name = 'state';

-- A fork outlives its original, so this is no foreign key.
ALTER TABLE runs ADD COLUMN forked_from_id TEXT;
ALTER TABLE runs ADD COLUMN forked_at TEXT;
CREATE INDEX runs_by_original ON runs (forked_from_id) WHERE forked_from_id IS NOT NULL;

-- A fork gets its task folders and blobs before it is a run. Until then, they go with the original.
CREATE TABLE unfinished_forks (
  run_id  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  fork_id TEXT NOT NULL,
  PRIMARY KEY (run_id, fork_id)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER drop_blob_refs_of_unfinished_fork AFTER DELETE ON unfinished_forks
WHEN NOT EXISTS (SELECT 1 FROM runs WHERE id = OLD.fork_id)
BEGIN
  DELETE FROM blob_refs WHERE run_id = OLD.fork_id;
END;

-- A run that is cleaning up is still running. This is how it will end.
ALTER TABLE runs ADD COLUMN ending_json TEXT;
-- NULL if the run has had nothing to clean up since it began or was last retried.
ALTER TABLE runs ADD COLUMN cleanup_status TEXT
  CHECK ((ending_json IS NOT NULL) = (cleanup_status IS 'pending' OR cleanup_status IS 'running'));
ALTER TABLE runs ADD COLUMN cleanup_error_json TEXT;
-- Set while its run cleans up. The agent keeps its status, for a later retry.
ALTER TABLE agents ADD COLUMN is_stopped INTEGER NOT NULL DEFAULT 0;

-- The git worktrees that runs have on disk, or had, each under the agent that owns it.
CREATE TABLE worktrees (
  run_id   TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id TEXT NOT NULL,
  status   TEXT NOT NULL CHECK (status IN ('in_use', 'ended', 'kept', 'removed')),
  reason   TEXT CHECK ((reason IS NOT NULL) = (status = 'kept')),
  due_ms   INTEGER CHECK ((due_ms IS NOT NULL) = (status IN ('ended', 'kept'))),
  PRIMARY KEY (run_id, agent_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX worktrees_by_due ON worktrees (due_ms) WHERE due_ms IS NOT NULL;

-- A turn's request to make a tool call. The row goes when a turn is given its answer.
CREATE TABLE permissions (
  id         INTEGER PRIMARY KEY,
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  step_key   TEXT NOT NULL,
  -- The turn that last made the request, and the id that its worker gave it.
  attempt_id INTEGER NOT NULL,
  request_id INTEGER NOT NULL,
  call_hash  TEXT NOT NULL,
  -- NULL if an earlier `always` answered it, so that nobody was asked.
  wait_id    INTEGER CHECK (wait_id IS NOT NULL OR answer IS 'allow'),
  answer     TEXT CHECK (answer IN ('allow', 'always', 'deny'))
) STRICT;
CREATE INDEX permissions_by_step ON permissions (run_id, step_key);

-- The calls that a person has allowed for the rest of a run.
CREATE TABLE allowed_calls (
  run_id    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  call_hash TEXT NOT NULL,
  PRIMARY KEY (run_id, call_hash)
) STRICT, WITHOUT ROWID;

-- What a person has told an agent, until a turn has read it and kept its conversation.
CREATE TABLE messages (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  agent_id   TEXT NOT NULL,
  -- Of its row in the run's journal.
  seq        INTEGER NOT NULL,
  -- The latest turn that was given it.
  attempt_id INTEGER,
  text       TEXT NOT NULL,
  UNIQUE (run_id, agent_id, seq)
) STRICT;
