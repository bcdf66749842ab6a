-- Run trees whose deletion has begun. It takes many commits, and is taken up again after a crash.
CREATE TABLE removals (
  root_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TRIGGER keep_removed_runs_ended BEFORE UPDATE OF status ON runs
WHEN NEW.status = 'running' AND EXISTS (SELECT 1 FROM removals WHERE root_id = NEW.root_id)
BEGIN
  SELECT RAISE(ABORT, 'This run is being deleted, so it cannot go on');
END;
