-- Attempts whose cost has changed with no journal row to say so: while a turn streams, or after the
-- attempt has ended. A row goes once its trace has the cost.
CREATE TABLE charges_to_trace (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  attempt_id INTEGER NOT NULL UNIQUE REFERENCES attempts (id) ON DELETE CASCADE
) STRICT;

-- The step that a run failed of. Null when none did, as when the run passed a limit.
ALTER TABLE runs ADD COLUMN failed_step_key TEXT;
UPDATE runs SET failed_step_key = coalesce(
  (SELECT parent_step_key FROM runs AS child
   WHERE child.parent_id = runs.id AND instr(runs.error_json, child.id)),
  (SELECT step_key FROM attempts
   WHERE run_id = runs.id AND error_json ->> 'class' <> 'cancelled'
     AND instr(runs.error_json ->> '$', error_json ->> 'message')
   ORDER BY last_seq DESC LIMIT 1))
WHERE status = 'failed';

-- For a state of another workflow, the locator by which the run's own workflow entered that one.
ALTER TABLE attempts ADD COLUMN called_workflow TEXT;
-- The end of what a step had printed when it was cut off, which no journal row holds.
ALTER TABLE attempts ADD COLUMN last_output TEXT;

-- What came of each schedule's last due time, and of how many in a row.
CREATE TABLE schedule_ticks (
  key     TEXT PRIMARY KEY REFERENCES schedules (key) ON DELETE CASCADE,
  due_ms  INTEGER NOT NULL,
  outcome TEXT NOT NULL CHECK (outcome IN ('started', 'skipped', 'failed', 'missed')),
  error   TEXT CHECK ((error IS NOT NULL) = (outcome = 'failed')),
  count   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
