import type { PauseReason, StateEvent } from "../../../../protocol/state_events.ts";
import type { Random } from "../../../base/ids.ts";
import type { Run } from "../../../store/runs.ts";
import type { Agent, AgentAsk, Location } from "../agent.ts";
import { render } from "../language/template.ts";
import type { Settings } from "../settings.ts";

/** All that a decision may know beside its agent. */
export interface DecisionContext {
  run: Run;
  settings: Settings;
  nowMs: number;
  random: Random;
  topFrame(agentId: string): Location | undefined;
  isAgentIdTaken(id: string): boolean;
}

/** The result of a decision. `apply.ts` turns it into rows. */
export interface Change {
  agent: Agent;
  events: StateEvent[];
  effects: Effect[];
}

export type Effect =
  | { kind: "queue" }
  | { kind: "push"; frame: Location }
  | { kind: "pop" }
  | { kind: "clear_stack" }
  | { kind: "spawn"; child: Agent }
  | { kind: "open_ask"; ask: AgentAsk; expiresMs?: number }
  | { kind: "await_event"; event: string; key: string; expiresMs?: number }
  | { kind: "try_join" }
  | { kind: "sleep"; dueMs: number }
  | { kind: "fail_run"; error: string };

/** Stops one agent, at its state and with its input. The others go on. */
export function pause(agent: Agent, reason: PauseReason, error: string): Change {
  return {
    agent: { ...agent, status: "paused", error },
    events: [{ kind: "agent_paused", agent_id: agent.id, reason, error }],
    effects: [],
  };
}

/** Stops the whole run. */
export function fatal(agent: Agent, type: string, cause: string): Change {
  const error = `${agent.location.state}: ${cause}`;
  return {
    agent,
    events: [errorEvent(agent, type, error)],
    effects: [{ kind: "fail_run", error }],
  };
}

export function errorEvent(
  agent: Agent,
  type: string,
  message: string,
  retry?: { count: number; max: number },
): StateEvent {
  return {
    kind: "error_occurred",
    agent_id: agent.id,
    error_type: type,
    error_message: message,
    current_state: agent.location.state,
    is_retryable: retry !== undefined,
    retry_count: retry?.count ?? 0,
    max_retries: retry?.max ?? 0,
  };
}

export function taskFolderOf(
  { run, settings }: Pick<DecisionContext, "run" | "settings">,
  owner: string,
): string {
  const names = new Map([["workflow_id", run.id], ["agent_id", owner]]);
  return render(settings.taskFolderPattern, names);
}
