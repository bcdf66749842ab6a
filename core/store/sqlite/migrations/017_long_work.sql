-- A large delivery is stored over several commits, and the last one gives its content an owner.
ALTER TABLE delivery_contents RENAME TO whole_contents;

CREATE TABLE delivery_contents (
  id          INTEGER PRIMARY KEY,
  -- Unset while the parts are being stored. A start-up deletes what a crash has left so.
  delivery_id INTEGER UNIQUE REFERENCES deliveries (id) ON DELETE CASCADE
) STRICT;

-- In the order of `id`, a content's parts are its headers and body as JSON.
CREATE TABLE delivery_parts (
  id         INTEGER PRIMARY KEY,
  content_id INTEGER NOT NULL REFERENCES delivery_contents (id) ON DELETE CASCADE,
  bytes      BLOB NOT NULL
) STRICT;
CREATE INDEX delivery_parts_in_order ON delivery_parts (content_id, id);

INSERT INTO delivery_contents SELECT delivery_id, delivery_id FROM whole_contents;
INSERT INTO delivery_parts (content_id, bytes)
  SELECT delivery_id, CAST(content_json AS BLOB) FROM whole_contents;
DROP TABLE whole_contents;

-- A retry looks for these among the items of a foreach, however many there are.
CREATE INDEX attempts_that_may_have_acted ON attempts (run_id, rank) WHERE may_have_acted = 1;

-- Tracing looks for these when a run has been cut short.
CREATE INDEX attempts_failed_under_way ON attempts (run_id, ended_ms)
  WHERE status = 'failed' AND (coalesce(started_ms, leased_ms) IS NOT NULL OR kind = 'wait');

-- The hash of those parts of the limits that decide who needs which places: all but their numbers.
ALTER TABLE limit_state ADD COLUMN needs_hash TEXT NOT NULL DEFAULT '';
