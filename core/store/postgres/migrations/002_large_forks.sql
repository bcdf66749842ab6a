-- A large fork gets its rows in slices, before it is a run. So, like its blob references, they have
-- no foreign key, and triggers delete them: with the run, or with the original if it never began.

ALTER TABLE results DROP CONSTRAINT results_run_id_fkey;
ALTER TABLE agents DROP CONSTRAINT agents_run_id_fkey;
ALTER TABLE frames DROP CONSTRAINT frames_run_id_fkey;
ALTER TABLE checkpoints DROP CONSTRAINT checkpoints_run_id_fkey;

CREATE INDEX unfinished_forks_by_fork ON unfinished_forks (fork_id);

CREATE FUNCTION drop_rows_of_run() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM results WHERE run_id = OLD.id;
  DELETE FROM agents WHERE run_id = OLD.id;
  DELETE FROM frames WHERE run_id = OLD.id;
  DELETE FROM checkpoints WHERE run_id = OLD.id;
  RETURN NULL;
END $$;
CREATE TRIGGER drop_rows_of_run AFTER DELETE ON runs
FOR EACH ROW EXECUTE FUNCTION drop_rows_of_run();

CREATE FUNCTION drop_rows_of_unfinished_fork() RETURNS TRIGGER LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT 1 FROM runs WHERE id = OLD.fork_id) THEN RETURN NULL; END IF;
  DELETE FROM results WHERE run_id = OLD.fork_id;
  DELETE FROM agents WHERE run_id = OLD.fork_id;
  DELETE FROM frames WHERE run_id = OLD.fork_id;
  DELETE FROM checkpoints WHERE run_id = OLD.fork_id;
  RETURN NULL;
END $$;
CREATE TRIGGER drop_rows_of_unfinished_fork AFTER DELETE ON unfinished_forks
FOR EACH ROW EXECUTE FUNCTION drop_rows_of_unfinished_fork();
