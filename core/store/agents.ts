import type { Database } from "./database.ts";

export type AgentStatus = "working" | "asking" | "waiting" | "joining" | "paused" | "ended";

type AgentKey = { runId: string; agentId: string };
type Body = { body: object };

export function agentQueries(db: Database) {
  return {
    save: db.query<AgentKey & Body & { status: AgentStatus; joinKey?: string }>(
      `INSERT INTO agents (run_id, id, status, join_key, body_json)
       VALUES (:runId, :agentId, :status, :joinKey, :bodyJson)
       ON CONFLICT (run_id, id) DO UPDATE
       SET status = excluded.status, body_json = excluded.body_json`,
    ),
    byId: db.query<AgentKey, Body>(
      "SELECT body_json FROM agents WHERE run_id = :runId AND id = :agentId",
    ),
    ofRun: db.query<{ runId: string }, Body>(
      "SELECT body_json FROM agents WHERE run_id = :runId ORDER BY ordinal",
    ),
    anyUnendedOfJoin: db.query<{ runId: string; joinKey: string }, { id: string }>(
      `SELECT id FROM agents INDEXED BY agents_by_join
       WHERE run_id = :runId AND join_key = :joinKey
         AND status IN ('working', 'asking', 'waiting', 'joining', 'paused') LIMIT 1`,
    ),
    ofJoin: db.query<{ runId: string; joinKey: string }, Body>(
      `SELECT body_json FROM agents INDEXED BY agents_by_join
       WHERE run_id = :runId AND join_key = :joinKey ORDER BY ordinal`,
    ),
    /** Those that have not ended, and that no clean-up has stopped. */
    movable: db.query<{ runId: string }, Body>(
      `SELECT body_json FROM agents WHERE run_id = :runId AND status <> 'ended' AND is_stopped = 0
       ORDER BY ordinal`,
    ),
    stopAll: db.query<{ runId: string }>(
      "UPDATE agents SET is_stopped = 1 WHERE run_id = :runId AND status <> 'ended'",
    ),
    unstopAll: db.query<{ runId: string }>(
      "UPDATE agents SET is_stopped = 0 WHERE run_id = :runId AND is_stopped = 1",
    ),
    anyWithStatus: db.query<{ runId: string; status: AgentStatus }, { id: string }>(
      "SELECT id FROM agents WHERE run_id = :runId AND status = :status AND is_stopped = 0 LIMIT 1",
    ),
  };
}

/** A stack is rows, so that a call costs the same at any depth. */
export function frameQueries(db: Database) {
  const top = "SELECT max(id) FROM frames WHERE run_id = :runId AND agent_id = :agentId";
  return {
    push: db.query<AgentKey & Body>(
      "INSERT INTO frames (run_id, agent_id, body_json) VALUES (:runId, :agentId, :bodyJson)",
    ),
    top: db.query<AgentKey, Body>(`SELECT body_json FROM frames WHERE id = (${top})`),
    ofRun: db.query<{ runId: string }, Body & { agentId: string }>(
      "SELECT agent_id, body_json FROM frames WHERE run_id = :runId ORDER BY agent_id, id",
    ),
    pop: db.query<AgentKey>(`DELETE FROM frames WHERE id = (${top})`),
    clear: db.query<AgentKey>("DELETE FROM frames WHERE run_id = :runId AND agent_id = :agentId"),
  };
}
