-- What a run needs in order to go back to an earlier step.

-- Content-addressed data: the entries of conversations, and the files of workspaces.
CREATE TABLE blobs (
  id      INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  hash    BLOB NOT NULL,
  -- Deflated.
  body    BLOB NOT NULL,
  UNIQUE (project, hash)
) STRICT;

CREATE TABLE blob_refs (
  run_id  TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  blob_id INTEGER NOT NULL REFERENCES blobs (id),
  -- How long the run's journal was when it first needed the blob.
  seq     INTEGER NOT NULL,
  UNIQUE (run_id, blob_id)
) STRICT;
CREATE INDEX blob_refs_by_blob ON blob_refs (blob_id);

CREATE TRIGGER drop_unreferenced_blob AFTER DELETE ON blob_refs
WHEN NOT EXISTS (SELECT 1 FROM blob_refs WHERE blob_id = OLD.blob_id)
BEGIN
  DELETE FROM blobs WHERE id = OLD.blob_id;
END;

-- A conversation as one turn left it. Rows are never changed, and the newest is the current one.
CREATE TABLE saved_conversations (
  id              INTEGER PRIMARY KEY,
  run_id          TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  conversation_id TEXT NOT NULL,
  -- How long the run's journal was when it was saved.
  seq             INTEGER NOT NULL,
  root_hash       TEXT NOT NULL,
  -- How many levels of lists stand above the entries.
  height          INTEGER NOT NULL,
  last_entry_id   TEXT NOT NULL,
  stamps_json     TEXT NOT NULL
) STRICT;
CREATE INDEX saved_conversations_by_id ON saved_conversations (run_id, conversation_id, seq);
