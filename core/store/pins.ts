import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

type PinKey = { runId: string; location: string };

export function pinQueries(db: DatabaseSync) {
  return {
    saveScope: query<{ hash: string; body: string }>(
      db,
      "INSERT INTO scopes (hash, body) VALUES (:hash, :body) ON CONFLICT DO NOTHING",
    ),
    scope: query<{ hash: string }, { body: string }>(
      db,
      "SELECT body FROM scopes WHERE hash = :hash",
    ),
    insert: query<PinKey & { hash: string }>(
      db,
      "INSERT INTO pins (run_id, location, hash) VALUES (:runId, :location, :hash)",
    ),
    byLocation: query<PinKey, { hash: string }>(
      db,
      "SELECT hash FROM pins WHERE run_id = :runId AND location = :location",
    ),
    ofRun: query<{ runId: string }, { location: string; hash: string }>(
      db,
      "SELECT location, hash FROM pins WHERE run_id = :runId",
    ),
    /** A scope goes with its last pin. */
    delete: query<PinKey>(db, "DELETE FROM pins WHERE run_id = :runId AND location = :location"),
  };
}
