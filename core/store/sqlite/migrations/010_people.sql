-- Who started the run, or its root.
ALTER TABLE runs ADD COLUMN started_by TEXT;

-- The highest budget that needs no admin. For an older run, that is the one that it has.
ALTER TABLE runs ADD COLUMN configured_cost_usd REAL;
UPDATE runs SET configured_cost_usd = max_cost_usd WHERE max_cost_usd IS NOT NULL;

-- The names that may answer an ask, joined by commas.
ALTER TABLE waits ADD COLUMN who TEXT;

-- Who sent an event that is parked.
ALTER TABLE events ADD COLUMN sent_by TEXT;
