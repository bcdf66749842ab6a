import type { Database } from "./database.ts";

export const PERMISSION_CHOICES = ["allow", "always", "deny"] as const;
export type PermissionChoice = typeof PERMISSION_CHOICES[number];

/** A turn's request to make one tool call. */
export interface Permission {
  id: number;
  runId: string;
  /** The turn's. */
  stepKey: string;
  /** The turn that last made the request, and the id that its worker gave it. */
  attemptId: number;
  requestId: number;
  callHash: string;
  /** The wait of its ask. Unset if an earlier `always` answered it. */
  waitId?: number;
  answer?: PermissionChoice;
}

type StepKey = { runId: string; stepKey: string };

export function permissionQueries(db: Database) {
  return {
    insert: db.query<Omit<Permission, "id">>(
      `INSERT INTO permissions
         (run_id, step_key, attempt_id, request_id, call_hash, wait_id, answer)
       VALUES (:runId, :stepKey, :attemptId, :requestId, :callHash, :waitId, :answer)`,
    ),
    /** The step's requests whose answer no turn has been given, or that have none yet. */
    ofStep: db.query<StepKey, Permission>(
      "SELECT * FROM permissions WHERE run_id = :runId AND step_key = :stepKey ORDER BY id",
    ),
    byWait: db.query<{ runId: string; id: number }, Permission>(
      "SELECT * FROM permissions WHERE run_id = :runId AND wait_id = :id",
    ),
    answer: db.query<Pick<Permission, "id" | "answer">>(
      "UPDATE permissions SET answer = :answer WHERE id = :id",
    ),
    repeat: db.query<Pick<Permission, "id" | "attemptId" | "requestId">>(
      "UPDATE permissions SET attempt_id = :attemptId, request_id = :requestId WHERE id = :id",
    ),
    delete: db.query<{ id: number }>("DELETE FROM permissions WHERE id = :id"),
    allowAlways: db.query<Pick<Permission, "runId" | "callHash">>(
      `INSERT INTO allowed_calls (run_id, call_hash) VALUES (:runId, :callHash)
       ON CONFLICT DO NOTHING`,
    ),
    allowedAlways: db.query<Pick<Permission, "runId" | "callHash">, { runId: string }>(
      "SELECT run_id FROM allowed_calls WHERE run_id = :runId AND call_hash = :callHash",
    ),
  };
}

type AgentKey = { runId: string; agentId: string };

/** What a person has told an agent, until a turn has read it and kept its conversation. */
export interface Message extends AgentKey {
  /** Of its row in the run's journal. */
  seq: number;
  text: string;
  /** The latest turn that was given it. */
  attemptId?: number;
}

export function messageQueries(db: Database) {
  const ofAgent = "run_id = :runId AND agent_id = :agentId";
  return {
    insert: db.query<Message>(
      "INSERT INTO messages (run_id, agent_id, seq, text) VALUES (:runId, :agentId, :seq, :text)",
    ),
    ofAgent: db.query<AgentKey, Message>(`SELECT * FROM messages WHERE ${ofAgent} ORDER BY seq`),
    /** No turn has had them, and their agent or its run has ended. */
    unread: db.query<{ runId: string; limit: number }, Message>(
      `SELECT * FROM messages WHERE run_id = :runId AND attempt_id IS NULL AND (
         (SELECT status FROM runs WHERE id = :runId) <> 'running' OR
         (SELECT status FROM agents WHERE run_id = :runId AND id = messages.agent_id) = 'ended')
       ORDER BY agent_id, seq LIMIT :limit`,
    ),
    bySeq: db.query<AgentKey & { seq: number }, Message>(
      `SELECT * FROM messages WHERE ${ofAgent} AND seq = :seq`,
    ),
    markDelivered: db.query<AgentKey & { seq: number; attemptId: number }>(
      `UPDATE messages SET attempt_id = :attemptId WHERE ${ofAgent} AND seq = :seq`,
    ),
    deleteDelivered: db.query<AgentKey & { attemptId: number }>(
      `DELETE FROM messages WHERE ${ofAgent} AND attempt_id = :attemptId`,
    ),
  };
}
