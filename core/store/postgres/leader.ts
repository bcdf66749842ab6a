// What the daemons of one database leave for each other. SQLite has no such table.

import type { Database } from "../database.ts";
import { END_STALLED_LEADER, holderOf, LEADER_LOCK, RENEWING_LOCK } from "./locks.ts";

const NOW_MS = "CAST(1000 * date_part('epoch', now()) AS BIGINT)";
/** The `deleted_ms` of a run that `--clean` has set aside, whose files are to stay for now. */
const NOT_YET = Number.MAX_SAFE_INTEGER;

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

/** What retention and erasure choose a set-aside run by. */
export interface SetAsideHead {
  project: string;
  userId?: string;
  setAsideMs: number;
}

type SetAsideRow = {
  runId: string;
  deletedBy: string;
  files: DeletedFiles & { head: SetAsideHead };
};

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
      >(
        `SELECT * FROM deleted_files WHERE id > :id AND deleted_ms <> ${NOT_YET}
         ORDER BY id LIMIT :limit`,
      ),
      deleteOlder: db.query<{ ageMs: number }>(
        `DELETE FROM deleted_files WHERE deleted_ms < ${NOW_MS} - :ageMs`,
      ),
    },
    setAside: {
      insert: db.query<SetAsideRow>(
        `INSERT INTO deleted_files (run_id, deleted_by, deleted_ms, files_json)
         VALUES (:runId, :deletedBy, ${NOT_YET}, :filesJson)`,
      ),
      all: db.query<void, SetAsideRow & { id: number }>(
        `SELECT * FROM deleted_files WHERE deleted_ms = ${NOT_YET}`,
      ),
      delete: db.query<{ id: number }>("DELETE FROM deleted_files WHERE id = :id"),
    },
    /** Makes the daemon's own running steps and worktrees those of another machine. */
    handOver(holder: string): void {
      moveSteps.run({ holder });
      moveWorktrees.run({ holder });
    },
  };
}
