import type { Database } from "./database.ts";

type WorktreeKey = { runId: string; agentId: string };

export interface WorktreeRow extends WorktreeKey {
  /** `ended` is yet to be looked at. A `removed` one has a row only while its branch has work. */
  status: "in_use" | "ended" | "kept" | "removed";
  /** Why it is kept. */
  reason?: string;
  /** When it is next looked at. */
  dueMs?: number;
  /** The worker that has its newest files. Empty is the daemon. */
  holder?: string;
  /** The attempt that took it there. Unset if it has never left the daemon. */
  arrival?: number;
}

export function worktreeQueries(db: Database) {
  const thisOne = "run_id = :runId AND agent_id = :agentId";
  return {
    use: db.query<WorktreeKey>(
      `INSERT INTO worktrees (run_id, agent_id, status) VALUES (:runId, :agentId, 'in_use')
       ON CONFLICT (run_id, agent_id) DO UPDATE SET status = 'in_use', reason = NULL, due_ms = NULL
       WHERE worktrees.status != 'in_use'`,
    ),
    endOfRun: db.query<{ runId: string; nowMs: number }>(
      `UPDATE worktrees SET status = 'ended', reason = NULL, due_ms = :nowMs
       WHERE run_id = :runId AND status != 'removed'`,
    ),
    set: db.query<WorktreeRow>(
      `UPDATE worktrees SET status = :status, reason = :reason, due_ms = :dueMs WHERE ${thisOne}`,
    ),
    moveTo: db.query<WorktreeKey & { holder: string; arrival?: number }>(
      `UPDATE worktrees SET holder = :holder, arrival = coalesce(:arrival, arrival)
       WHERE ${thisOne} AND holder <> :holder`,
    ),
    byOwner: db.query<WorktreeKey, WorktreeRow>(`SELECT * FROM worktrees WHERE ${thisOne}`),
    delete: db.query<WorktreeKey>(`DELETE FROM worktrees WHERE ${thisOne}`),
    ofRun: db.query<{ runId: string }, WorktreeRow>(
      "SELECT * FROM worktrees WHERE run_id = :runId ORDER BY agent_id",
    ),
    dueRuns: db.query<{ nowMs: number }, { runId: string }>(
      "SELECT DISTINCT run_id FROM worktrees INDEXED BY worktrees_by_due WHERE due_ms <= :nowMs",
    ),
  };
}
