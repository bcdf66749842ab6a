import type { Database } from "./database.ts";

type BlobKey = { runId: string; hash: string };

/**
 * A blob belongs to a project, and a run sees only those that it references. A run may be deleted
 * while its last step is being saved, so the writes look for it first.
 */
export function blobQueries(db: Database) {
  const inProject = `runs CROSS JOIN blobs ON blobs.project = runs.project AND hash = unhex(:hash)`;
  const referenced = `FROM ${inProject}
    CROSS JOIN blob_refs ON run_id = runs.id AND blob_id = blobs.id WHERE runs.id = :runId`;
  return {
    has: db.query<BlobKey, { seq: number }>(`SELECT seq ${referenced}`),
    read: db.query<BlobKey, { body: Uint8Array }>(`SELECT body ${referenced}`),
    add: db.query<BlobKey & { body: Uint8Array }>(
      `INSERT INTO blobs (project, hash, body)
       SELECT project, unhex(:hash), :body FROM runs WHERE id = :runId ON CONFLICT DO NOTHING`,
    ),
    addRef: db.query<BlobKey & { seq: number }>(
      `INSERT INTO blob_refs (run_id, blob_id, seq)
       SELECT runs.id, blobs.id, :seq FROM ${inProject} WHERE runs.id = :runId
       ON CONFLICT DO NOTHING`,
    ),
  };
}
