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

-- What came of each schedule's last due time, and of how many in a row.
CREATE TABLE schedule_ticks (
  key     TEXT PRIMARY KEY REFERENCES schedules (key) ON DELETE CASCADE,
  due_ms  INTEGER NOT NULL,
  outcome TEXT NOT NULL CHECK (outcome IN ('started', 'skipped', 'failed', 'missed')),
  error   TEXT CHECK ((error IS NOT NULL) = (outcome = 'failed')),
  count   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
