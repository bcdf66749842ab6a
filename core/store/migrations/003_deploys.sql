-- A step's timeout counts from its lease, so an attempt that is still queued has no deadline.
DELETE FROM timers WHERE kind = 'step_timeout' AND EXISTS (
  SELECT 1 FROM attempts
  WHERE run_id = timers.run_id AND step_key = timers.step_key AND status = 'pending');
UPDATE attempts SET deadline_ms = NULL WHERE ended_ms IS NULL AND status = 'pending';

-- The queue by node, so that a worker which can serve only some steps of a version finds those
-- without reading past the others. A step key is its node's id up to the first "[" or "/".
CREATE INDEX attempts_on_offer_by_node ON attempts (
  project, definition_id, definition_version,
  substr(step_key, 1, instr(replace(step_key, '[', '/') || '/', '/') - 1),
  run_ordinal, rank
) WHERE status = 'pending' AND executor = 'worker' AND is_held = 0;

-- The versions whose runs wait for a worker that is not there, as the daemon last saw them.
CREATE TABLE unserved_versions (
  project            TEXT NOT NULL,
  definition_id      TEXT NOT NULL,
  definition_version INTEGER NOT NULL,
  step_key           TEXT NOT NULL,
  since_ms           INTEGER NOT NULL,
  PRIMARY KEY (project, definition_id, definition_version)
) STRICT, WITHOUT ROWID;
