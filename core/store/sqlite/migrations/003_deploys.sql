-- A step's timeout counts from its lease, so an attempt that is still queued has no deadline.
DELETE FROM timers WHERE kind = 'step_timeout' AND EXISTS (
  SELECT 1 FROM attempts
  WHERE run_id = timers.run_id AND step_key = timers.step_key AND status = 'pending');
UPDATE attempts SET deadline_ms = NULL WHERE ended_ms IS NULL AND status = 'pending';

-- The versions whose runs wait for a worker that is not there, as the daemon last saw them.
CREATE TABLE unserved_versions (
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  definition_version INTEGER NOT NULL,
  step_key           TEXT NOT NULL,
  since_ms           INTEGER NOT NULL,
  PRIMARY KEY (project, definition_id, definition_version)
) STRICT, WITHOUT ROWID;

-- A loop's results are a row for each iteration. Those of a loop that has ended stay in one row.
CREATE TEMP TABLE open_loops AS
  SELECT id AS run_id,
    substr(cursor_json ->> 'stepKey', 1, instr(cursor_json ->> 'stepKey', '[') - 1) AS node_id
  FROM runs WHERE cursor_json ->> 'construct' = 'loop';
DELETE FROM results WHERE (run_id, node_id) IN open_loops;
REPLACE INTO results (run_id, node_id, value_json)
  SELECT run_id, node_id || '[' || rank || ']',
    json_object('status', status, 'output', json(output_json))
  FROM open_loops JOIN attempts USING (run_id)
  WHERE step_key GLOB node_id || '[[]*' AND ended_ms IS NOT NULL AND status != 'skipped'
    AND (is_ended_by_lease OR error_json ->> 'class' IS NOT 'cancelled')
  ORDER BY attempts.id;
DROP TABLE open_loops;

-- Each write of a result takes its run's next revision, so a worker can ask for only the newer ones.
ALTER TABLE results ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- The size of all the run's results, as of that revision.
ALTER TABLE results ADD COLUMN total_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE results SET revision = counted.revision, total_bytes = counted.total_bytes
FROM (
  SELECT id, row_number() OVER so_far AS revision, sum(bytes) OVER so_far AS total_bytes
  FROM (SELECT rowid AS id, run_id, octet_length(value_json) AS bytes FROM results)
  WINDOW so_far AS (PARTITION BY run_id ORDER BY id)
) AS counted WHERE results.rowid = counted.id;
CREATE INDEX results_by_revision ON results (run_id, revision, total_bytes);
