-- Who started the run, or its root.
ALTER TABLE runs ADD COLUMN started_by TEXT;
