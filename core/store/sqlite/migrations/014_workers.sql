-- Steps of state runs that go to `ray worker`.

-- Empty is the daemon's own worker.
ALTER TABLE attempts ADD COLUMN queue TEXT NOT NULL DEFAULT '';
-- The agent whose worktree or working folder the step uses. Those who share one share a machine.
ALTER TABLE attempts ADD COLUMN files_owner TEXT;
DROP INDEX attempts_ready_locally;
CREATE INDEX attempts_ready_locally ON attempts (queue, kind, run_ordinal)
  WHERE status = 'pending' AND executor = 'local' AND blocked_by IS NULL;

-- The worker of each queue that has an agent's files, for as long as that worker is heard from.
CREATE TABLE placements (
  run_id      TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  files_owner TEXT NOT NULL,
  queue       TEXT NOT NULL,
  worker_id   TEXT NOT NULL,
  PRIMARY KEY (run_id, files_owner, queue)
) STRICT, WITHOUT ROWID;
CREATE INDEX placements_by_worker ON placements (worker_id);

-- The worker that has the newest files, or empty for the daemon, and the attempt that took them there.
ALTER TABLE worktrees ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE worktrees ADD COLUMN arrival INTEGER;

-- The files of a run's task folders, with their content in blobs. A deleted one has no entry.
CREATE TABLE task_files (
  run_id     TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  owner      TEXT NOT NULL,
  name       TEXT NOT NULL,
  revision   INTEGER NOT NULL,
  entry_json TEXT,
  PRIMARY KEY (run_id, owner, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX task_files_by_revision ON task_files (run_id, owner, revision);
