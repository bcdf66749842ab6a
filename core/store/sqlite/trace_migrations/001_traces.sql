-- The trace store: the redacted copy of what runs and other programs did, and the audit log.
-- A column that ends in _json holds JSON; _ms and _us are Unix milliseconds and microseconds.

CREATE TABLE settings (
  name  TEXT PRIMARY KEY,
  value ANY NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO settings VALUES ('redact_key', lower(hex(randomblob(32)))), ('syncs', 0);

CREATE TABLE traces (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  project      TEXT NOT NULL,
  trace_id     TEXT NOT NULL,
  start_us     INTEGER NOT NULL,
  -- No trace of this project with this id or a lower one starts later, so a search can stop early.
  horizon_us   INTEGER NOT NULL,
  -- When its last span ended, or began if that is open. Retention counts from here.
  latest_us    INTEGER NOT NULL,
  duration_us  INTEGER NOT NULL,
  cost_usd     REAL NOT NULL,
  tokens       REAL NOT NULL,
  status       TEXT NOT NULL
    CHECK (status = 'unset' OR status = 'ok' OR status = 'error' OR status = 'cancelled'),
  name         TEXT NOT NULL,
  kind         TEXT NOT NULL,
  user_id      TEXT,
  session_id   TEXT,
  summary_json TEXT NOT NULL,
  UNIQUE (project, trace_id)
) STRICT;
CREATE INDEX traces_by_start ON traces (project, start_us);
CREATE INDEX traces_by_duration ON traces (project, duration_us);
CREATE INDEX traces_by_cost ON traces (project, cost_usd);
CREATE INDEX traces_by_tokens ON traces (project, tokens);
CREATE INDEX traces_by_name ON traces (project, name, start_us);
CREATE INDEX traces_by_status ON traces (project, status, start_us) WHERE status <> 'ok';
CREATE INDEX traces_by_user ON traces (project, user_id, start_us) WHERE user_id IS NOT NULL;
CREATE INDEX traces_by_session ON traces (project, session_id, start_us)
  WHERE session_id IS NOT NULL;

-- A span's id is its trace's id << 22, plus its number in the trace: a trace is one range of rows.
CREATE TABLE spans (
  id          INTEGER PRIMARY KEY,
  span_id     TEXT NOT NULL,
  start_us    INTEGER NOT NULL,
  end_us      INTEGER,
  received_ms INTEGER NOT NULL,
  model       TEXT,
  user_id     TEXT,
  head_json   TEXT NOT NULL,
  input_json  TEXT,
  output_json TEXT
) STRICT;
CREATE UNIQUE INDEX spans_by_id ON spans (id >> 22, span_id);
CREATE INDEX spans_by_user ON spans (user_id) WHERE user_id IS NOT NULL;

-- Row 2n holds the name and input of span n, and row 2n + 1 its output, which may come later.
CREATE VIRTUAL TABLE words USING fts5(
  text, content = '', columnsize = 0,
  tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

-- A score may arrive before its trace does.
CREATE TABLE scores (
  id           INTEGER PRIMARY KEY,
  project      TEXT NOT NULL,
  score_id     TEXT NOT NULL,
  trace_id     TEXT NOT NULL,
  scorer_id    TEXT NOT NULL,
  value        REAL NOT NULL,
  timestamp_ms INTEGER NOT NULL,
  user_id      TEXT,
  body_json    TEXT NOT NULL,
  UNIQUE (project, score_id)
) STRICT;
CREATE INDEX scores_by_trace ON scores (project, trace_id, scorer_id, value);
CREATE INDEX scores_by_time ON scores (project, timestamp_ms);
CREATE INDEX scores_by_scorer ON scores (project, scorer_id, timestamp_ms);
CREATE INDEX scores_by_user ON scores (project, user_id) WHERE user_id IS NOT NULL;

CREATE TABLE ingest_keys (
  hash        TEXT PRIMARY KEY,
  received_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX ingest_keys_by_age ON ingest_keys (received_ms);

CREATE TABLE forward_queue (
  id   INTEGER PRIMARY KEY AUTOINCREMENT,
  span INTEGER NOT NULL UNIQUE
) STRICT;

CREATE TABLE audit (
  id           INTEGER PRIMARY KEY,
  audit_id     TEXT NOT NULL,
  timestamp_ms INTEGER NOT NULL,
  principal    TEXT NOT NULL,
  action       TEXT NOT NULL,
  project      TEXT NOT NULL,
  resource     TEXT,
  result       TEXT NOT NULL CHECK (result IN ('allowed', 'refused'))
) STRICT;
CREATE INDEX audit_by_time ON audit (project, timestamp_ms);
CREATE INDEX audit_by_action ON audit (project, action, timestamp_ms);
