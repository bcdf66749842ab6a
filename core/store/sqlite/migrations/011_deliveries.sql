-- What senders have posted to the webhooks. The pending rows are the queue, in the order of `id`.
CREATE TABLE deliveries (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  project     TEXT NOT NULL,
  webhook     TEXT NOT NULL,
  -- The same for a delivery and its repeats.
  digest      TEXT NOT NULL,
  -- The sender's word for what happened, such as "issues.opened".
  type        TEXT,
  user_id     TEXT,
  status      TEXT NOT NULL CHECK (status IN ('pending', 'acted', 'ignored', 'failed')),
  reason      TEXT CHECK ((reason IS NOT NULL) = (status IN ('ignored', 'failed'))),
  repeats     INTEGER NOT NULL DEFAULT 0,
  received_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX deliveries_pending ON deliveries (id) WHERE status = 'pending';
CREATE INDEX deliveries_by_status ON deliveries (project, status, id);
CREATE INDEX deliveries_by_webhook ON deliveries (project, webhook, status, id);
CREATE INDEX deliveries_by_age ON deliveries (project, status, received_ms);
CREATE INDEX deliveries_by_digest ON deliveries (digest, id);
CREATE INDEX deliveries_by_user ON deliveries (project, user_id) WHERE user_id IS NOT NULL;

-- Apart from its delivery, so that a change of status does not write it again.
CREATE TABLE delivery_contents (
  delivery_id  INTEGER PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
  content_json TEXT NOT NULL
) STRICT;

-- What a delivery has done. Each row is committed with the run or the event that it records.
CREATE TABLE delivery_actions (
  delivery_id INTEGER NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
  kind        TEXT NOT NULL CHECK (kind IN ('workflow', 'event')),
  target      TEXT NOT NULL,
  -- Tells apart the rules that matched with the same target.
  occurrence  INTEGER NOT NULL,
  outcome     TEXT NOT NULL CHECK (outcome IN ('started', 'delivered', 'parked')),
  run_id      TEXT REFERENCES runs (id) ON DELETE SET NULL,
  event_id    TEXT CHECK ((event_id IS NOT NULL) = (kind = 'event')),
  PRIMARY KEY (delivery_id, kind, target, occurrence)
) STRICT, WITHOUT ROWID;
CREATE INDEX delivery_actions_by_run ON delivery_actions (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX delivery_actions_by_event ON delivery_actions (event_id) WHERE event_id IS NOT NULL;

-- These outlast their deliveries: GitHub signs no time, so a copy stays valid for ever.
CREATE TABLE seen_deliveries (digest TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
