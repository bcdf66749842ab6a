import type { Database } from "./database.ts";
import type { ProjectQueue } from "./queue.ts";

/** A version whose runs wait for a worker that is not there. */
export interface UnservedVersion extends ProjectQueue {
  /** One of the steps that wait. */
  stepKey: string;
  sinceMs: number;
}

export function unservedVersionQueries(db: Database) {
  return {
    all: db.query<void, UnservedVersion>("SELECT * FROM unserved_versions WHERE project > ''"),
    insert: db.query<UnservedVersion>(
      `INSERT INTO unserved_versions (project, definition_id, definition_version, step_key, since_ms)
       VALUES (:project, :definitionId, :definitionVersion, :stepKey, :sinceMs)`,
    ),
    delete: db.query<ProjectQueue>(
      `DELETE FROM unserved_versions WHERE project = :project AND definition_id = :definitionId
         AND definition_version = :definitionVersion`,
    ),
  };
}
