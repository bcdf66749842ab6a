// What the daemons of one database leave for each other. SQLite has no such table.

import type { Database } from "../database.ts";
import { END_STALLED_LEADER, holderOf, LEADER_LOCK, RENEWING_LOCK } from "./locks.ts";

const NOW_MS = "CAST(1000 * date_part('epoch', now()) AS BIGINT)";

interface Leader {
  id: string;
  timeoutMs: number;
  /** Of the API keys that it takes. Unset while it cannot read them. */
  keyIds?: string;
}

/** Where a deleted run had files, with its paths as the store keeps them. */
export interface DeletedFiles {
  createdMs: number;
  /** Unset if it had no processes. */
  tasks?: { baseDir: string; folders: string[]; areShared: boolean };
  worktrees: { repository: string; subfolder: string; base: string; branch: string; dir: string }[];
  /** The file to which `--clean` had moved it, from the pool's folder. */
  setAsideFile?: string;
}

export interface SetAsideRun {
  runId: string;
  project: string;
  userId?: string;
  /** The machine that has its file. */
  setAsideBy: string;
  setAsideMs: number;
  files: DeletedFiles;
}

export function leaderQueries(db: Database) {
  const lock = db.query<void, { pid: number }>(holderOf(LEADER_LOCK));
  const moveSteps = db.query<{ holder: string }>(
    `UPDATE attempts INDEXED BY attempts_with_processes SET lease_owner = :holder
     WHERE process_group IS NOT NULL AND lease_owner IS NULL`,
  );
  const moveWorktrees = db.query<{ holder: string }>(
    `UPDATE worktrees SET holder = :holder, arrival = (SELECT max(id) FROM attempts)
     WHERE holder = '' AND status <> 'removed'`,
  );
  return {
    isLockHeld: () => lock.get() !== undefined,
    endIfStalled: db.query<void>(END_STALLED_LEADER),
    /** From then on, another daemon ends this session if it goes a timeout without a statement. */
    beginRenewing: db.query<void>(`SELECT pg_advisory_lock(${RENEWING_LOCK})`),
    /** Unset until a daemon has led. */
    last: db.query<void, Leader>("SELECT * FROM leader WHERE id IS NOT NULL"),
    set: db.query<Leader>("UPDATE leader SET id = :id, timeout_ms = :timeoutMs, key_ids = :keyIds"),
    renew: db.query<Pick<Leader, "keyIds">>("UPDATE leader SET key_ids = :keyIds"),
    deletedFiles: {
      insert: db.query<{ runId: string; deletedBy: string; files: DeletedFiles }>(
        `INSERT INTO deleted_files (run_id, deleted_by, deleted_ms, files_json)
         VALUES (:runId, :deletedBy, ${NOW_MS}, :filesJson)`,
      ),
      after: db.query<
        { id: number; limit: number },
        { id: number; runId: string; deletedBy: string; deletedMs: number; files: DeletedFiles }
      >("SELECT * FROM deleted_files WHERE id > :id ORDER BY id LIMIT :limit"),
      deleteOlder: db.query<{ ageMs: number }>(
        `DELETE FROM deleted_files WHERE deleted_ms < ${NOW_MS} - :ageMs`,
      ),
    },
    setAside: {
      insert: db.query<SetAsideRun>(
        `INSERT INTO set_aside_runs (run_id, project, user_id, set_aside_by, set_aside_ms, files_json)
         VALUES (:runId, :project, :userId, :setAsideBy, :setAsideMs, :filesJson)`,
      ),
      all: db.query<void, SetAsideRun & { id: number }>("SELECT * FROM set_aside_runs"),
      delete: db.query<{ id: number }>("DELETE FROM set_aside_runs WHERE id = :id"),
    },
    /** Makes the daemon's own running steps and worktrees those of another machine. */
    handOver(holder: string): void {
      moveSteps.run({ holder });
      moveWorktrees.run({ holder });
    },
  };
}
