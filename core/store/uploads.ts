import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

/** An upload in progress, so that what a crash leaves of it can be found. */
export interface Upload {
  stagingDir: string;
  runId: string;
  askId: string;
  /** Set once its files may be moved out of `stagingDir`. */
  names?: string[];
}

export function uploadQueries(db: DatabaseSync) {
  return {
    save: query<Upload>(
      db,
      `REPLACE INTO uploads (staging_dir, run_id, ask_id, names_json)
       VALUES (:stagingDir, :runId, :askId, :namesJson)`,
    ),
    all: query<void, Upload>(db, "SELECT * FROM uploads ORDER BY staging_dir"),
    delete: query<Pick<Upload, "stagingDir">>(
      db,
      "DELETE FROM uploads WHERE staging_dir = :stagingDir",
    ),
  };
}
