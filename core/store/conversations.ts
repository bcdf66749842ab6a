import type { Snapshot } from "../worker/conversations/snapshots.ts";
import type { Database } from "./database.ts";

type ConversationKey = { runId: string; conversationId: string };

/** A run may be deleted while its last turn is being saved, so the write looks for it first. */
export function conversationQueries(db: Database) {
  return {
    addSnapshot: db.query<ConversationKey & Snapshot & { seq: number }>(
      `INSERT INTO saved_conversations
         (run_id, conversation_id, seq, root_hash, height, last_entry_id, stamps_json)
       SELECT id, :conversationId, :seq, :rootHash, :height, :lastEntryId, :stampsJson
       FROM runs WHERE id = :runId`,
    ),
    latestSnapshot: db.query<ConversationKey, Snapshot>(
      `SELECT root_hash, height, last_entry_id, stamps_json FROM saved_conversations
       WHERE run_id = :runId AND conversation_id = :conversationId
       ORDER BY seq DESC, id DESC LIMIT 1`,
    ),
    nextImport: db.query<{ afterRunId: string }, { runId: string }>(
      "SELECT run_id FROM conversation_imports WHERE run_id > :afterRunId ORDER BY run_id LIMIT 1",
    ),
    endImport: db.query<{ runId: string }>(
      "DELETE FROM conversation_imports WHERE run_id = :runId",
    ),
  };
}
