import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";
import type { ProjectQueue } from "./queue.ts";

/** A version whose runs wait for a worker that is not there. */
export interface UnservedVersion extends ProjectQueue {
  /** One of the steps that wait. */
  stepKey: string;
  sinceMs: number;
}

export function unservedVersionQueries(db: DatabaseSync) {
  return {
    all: query<void, UnservedVersion>(db, "SELECT * FROM unserved_versions WHERE project > ''"),
    insert: query<UnservedVersion>(
      db,
      `INSERT INTO unserved_versions (project, definition_id, definition_version, step_key, since_ms)
       VALUES (:project, :definitionId, :definitionVersion, :stepKey, :sinceMs)`,
    ),
    delete: query<ProjectQueue>(
      db,
      `DELETE FROM unserved_versions WHERE project = :project AND definition_id = :definitionId
         AND definition_version = :definitionVersion`,
    ),
  };
}
