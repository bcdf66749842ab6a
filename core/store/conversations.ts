import type { DatabaseSync } from "node:sqlite";
import type { Snapshot } from "../worker/conversations/snapshots.ts";
import { query } from "./query.ts";

type PartKey = { runId: string; hash: string };
type ConversationKey = { runId: string; conversationId: string };

/** A run may be deleted while its last turn is being saved, so the writes look for it first. */
export function conversationQueries(db: DatabaseSync) {
  const part = "FROM conversation_parts WHERE run_id = :runId AND hash = :hash";
  return {
    hasPart: query<PartKey, { hash: string }>(db, `SELECT hash ${part}`),
    part: query<PartKey, { body: Uint8Array }>(db, `SELECT body ${part}`),
    addPart: query<PartKey & { body: Uint8Array }>(
      db,
      `INSERT INTO conversation_parts (run_id, hash, body)
       SELECT id, :hash, :body FROM runs WHERE id = :runId ON CONFLICT DO NOTHING`,
    ),
    addSnapshot: query<ConversationKey & Snapshot & { attemptId?: number }>(
      db,
      `INSERT INTO conversation_snapshots
         (run_id, conversation_id, attempt_id, root_hash, height, last_entry_id, stamps_json)
       SELECT id, :conversationId, :attemptId, :rootHash, :height, :lastEntryId, :stampsJson
       FROM runs WHERE id = :runId`,
    ),
    latestSnapshot: query<ConversationKey, Snapshot>(
      db,
      `SELECT root_hash, height, last_entry_id, stamps_json FROM conversation_snapshots
       WHERE run_id = :runId AND conversation_id = :conversationId ORDER BY id DESC LIMIT 1`,
    ),
    nextImport: query<{ afterRunId: string }, { runId: string }>(
      db,
      "SELECT run_id FROM conversation_imports WHERE run_id > :afterRunId ORDER BY run_id LIMIT 1",
    ),
    endImport: query<{ runId: string }>(
      db,
      "DELETE FROM conversation_imports WHERE run_id = :runId",
    ),
  };
}
