import type { Database } from "./database.ts";

type BlobKey = { runId: string; hash: string };

/**
 * A blob belongs to a project, and a run sees only those that it references. A run may be deleted
 * while its last step is being saved, so the writes look for it first.
 */
export function blobQueries(db: Database) {
  const inProject = "runs.id = :runId AND blobs.project = runs.project AND hash = unhex(:hash)";
  const referenced = `FROM runs CROSS JOIN blobs CROSS JOIN blob_refs
    WHERE ${inProject} AND run_id = runs.id AND blob_id = blobs.id`;
  return {
    has: db.query<BlobKey, { seq: number }>(`SELECT seq ${referenced}`),
    read: db.query<BlobKey, { body: Uint8Array }>(`SELECT body ${referenced}`),
    add: db.query<BlobKey & { body: Uint8Array }>(
      `INSERT INTO blobs (project, hash, body)
       SELECT project, unhex(:hash), :body FROM runs WHERE id = :runId ON CONFLICT DO NOTHING`,
    ),
    addRef: db.query<BlobKey & { seq: number }>(
      `INSERT INTO blob_refs (run_id, blob_id, seq)
       SELECT runs.id, blobs.id, :seq FROM runs CROSS JOIN blobs WHERE ${inProject}
       ON CONFLICT DO NOTHING`,
    ),
  };
}
