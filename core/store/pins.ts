import type { Database } from "./database.ts";

type PinKey = { runId: string; location: string };

export function pinQueries(db: Database) {
  return {
    saveScope: db.query<{ hash: string; body: string }>(
      "INSERT INTO scopes (hash, body) VALUES (:hash, :body) ON CONFLICT DO NOTHING",
    ),
    scope: db.query<{ hash: string }, { body: string }>(
      "SELECT body FROM scopes WHERE hash = :hash",
    ),
    insert: db.query<PinKey & { hash: string }>(
      "INSERT INTO pins (run_id, location, hash) VALUES (:runId, :location, :hash)",
    ),
    byLocation: db.query<PinKey, { hash: string }>(
      "SELECT hash FROM pins WHERE run_id = :runId AND location = :location",
    ),
    ofRun: db.query<{ runId: string }, { location: string; hash: string }>(
      "SELECT location, hash FROM pins WHERE run_id = :runId",
    ),
    /** A scope goes with its last pin. */
    delete: db.query<PinKey>("DELETE FROM pins WHERE run_id = :runId AND location = :location"),
  };
}
