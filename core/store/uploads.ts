import type { Database } from "./database.ts";

/** An upload in progress, so that what a crash leaves of it can be found. */
export interface Upload {
  stagingDir: string;
  runId: string;
  askId: string;
  /** Set once its files may be moved out of `stagingDir`. */
  names?: string[];
}

export function uploadQueries(db: Database) {
  return {
    save: db.query<Upload>(
      `INSERT INTO uploads (staging_dir, run_id, ask_id, names_json)
       VALUES (:stagingDir, :runId, :askId, :namesJson)
       ON CONFLICT (staging_dir) DO UPDATE SET names_json = excluded.names_json`,
    ),
    all: db.query<void, Upload>("SELECT * FROM uploads ORDER BY staging_dir"),
    delete: db.query<Pick<Upload, "stagingDir">>(
      "DELETE FROM uploads WHERE staging_dir = :stagingDir",
    ),
  };
}
