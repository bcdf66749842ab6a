import type { DatabaseSync } from "node:sqlite";
import { query } from "./query.ts";

export type AgentStatus = "working" | "asking" | "waiting" | "joining" | "paused" | "ended";

type AgentKey = { runId: string; agentId: string };
type Body = { body: object };

export function agentQueries(db: DatabaseSync) {
  return {
    save: query<AgentKey & Body & { status: AgentStatus; joinKey?: string }>(
      db,
      `INSERT INTO agents (run_id, id, status, join_key, body_json)
       VALUES (:runId, :agentId, :status, :joinKey, :bodyJson)
       ON CONFLICT DO UPDATE SET status = excluded.status, body_json = excluded.body_json`,
    ),
    byId: query<AgentKey, Body>(
      db,
      "SELECT body_json FROM agents WHERE run_id = :runId AND id = :agentId",
    ),
    ofRun: query<{ runId: string }, Body>(
      db,
      "SELECT body_json FROM agents WHERE run_id = :runId ORDER BY ordinal",
    ),
    anyUnendedOfJoin: query<{ runId: string; joinKey: string }, { id: string }>(
      db,
      `SELECT id FROM agents INDEXED BY agents_by_join
       WHERE run_id = :runId AND join_key = :joinKey
         AND status IN ('working', 'asking', 'waiting', 'joining', 'paused') LIMIT 1`,
    ),
    ofJoin: query<{ runId: string; joinKey: string }, Body>(
      db,
      `SELECT body_json FROM agents INDEXED BY agents_by_join
       WHERE run_id = :runId AND join_key = :joinKey ORDER BY ordinal`,
    ),
    anyWithStatus: query<{ runId: string; status: AgentStatus }, { id: string }>(
      db,
      "SELECT id FROM agents WHERE run_id = :runId AND status = :status LIMIT 1",
    ),
    countWithStatus: query<{ runId: string; status: AgentStatus }, { count: number }>(
      db,
      "SELECT count(*) AS count FROM agents WHERE run_id = :runId AND status = :status",
    ),
  };
}

/** A stack is rows, so that a call costs the same at any depth. */
export function frameQueries(db: DatabaseSync) {
  const top = "SELECT max(id) FROM frames WHERE run_id = :runId AND agent_id = :agentId";
  return {
    push: query<AgentKey & Body>(
      db,
      "INSERT INTO frames (run_id, agent_id, body_json) VALUES (:runId, :agentId, :bodyJson)",
    ),
    top: query<AgentKey, Body>(db, `SELECT body_json FROM frames WHERE id = (${top})`),
    ofRun: query<{ runId: string }, Body & { agentId: string }>(
      db,
      "SELECT agent_id, body_json FROM frames WHERE run_id = :runId ORDER BY agent_id, id",
    ),
    pop: query<AgentKey>(db, `DELETE FROM frames WHERE id = (${top})`),
    clear: query<AgentKey>(db, "DELETE FROM frames WHERE run_id = :runId AND agent_id = :agentId"),
  };
}
