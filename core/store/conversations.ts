import type { Snapshot } from "../worker/conversations/snapshots.ts";
import type { Database } from "./database.ts";

type ConversationKey = { runId: string; conversationId: string };

/** A run may be deleted while its last turn is being saved, so the write looks for it first. */
export function conversationQueries(db: Database) {
  return {
    addSnapshot: db.query<ConversationKey & Snapshot & { seq: number }>(
      `INSERT INTO saved_conversations
         (run_id, conversation_id, seq, root_hash, height, last_entry_id, stamps_json, moves_json)
       SELECT id, :conversationId, :seq, :rootHash, :height, :lastEntryId, :stampsJson, :movesJson
       FROM runs WHERE id = :runId`,
    ),
    /** With `seq`, as of when the journal was that long. */
    latestSnapshot: db.query<ConversationKey & { seq?: number }, Snapshot>(
      `SELECT root_hash, height, last_entry_id, stamps_json, moves_json FROM saved_conversations
       WHERE run_id = :runId AND conversation_id = :conversationId AND seq <= coalesce(:seq, seq)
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
