import type { FileChange } from "../../protocol/requests/workers.ts";
import type { Database } from "./database.ts";

export type FolderKey = { runId: string; owner: string };

export function taskFileQueries(db: Database) {
  const ofFolder = `FROM task_files INDEXED BY task_files_by_revision
    WHERE run_id = :runId AND owner = :owner`;
  const newest = db.query<FolderKey, { revision: number }>(
    `SELECT coalesce(max(revision), 0) AS revision ${ofFolder}`,
  );
  const set = db.query<FolderKey & FileChange & { revision: number }>(
    `INSERT INTO task_files (run_id, owner, name, revision, entry_json)
     SELECT id, :owner, :name, :revision, :entryJson FROM runs WHERE id = :runId
     ON CONFLICT (run_id, owner, name)
     DO UPDATE SET revision = excluded.revision, entry_json = excluded.entry_json`,
  );
  return {
    newest,
    /** Each folder comes before what it holds. */
    after: db.query<FolderKey & { revision: number }, FileChange>(
      `SELECT name, entry_json ${ofFolder} AND revision > :revision ORDER BY +name`,
    ),
    /** Gives the folder's new revision. Stores nothing if the run has been deleted meanwhile. */
    addRevision({ runId, owner }: FolderKey, changes: FileChange[]): number {
      const revision = newest.one({ runId, owner }).revision + 1;
      for (const change of changes) set.run({ runId, owner, revision, ...change });
      return revision;
    },
  };
}
