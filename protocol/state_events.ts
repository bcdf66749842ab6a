import type { JsonObject } from "../core/base/json.ts";

export type PauseReason =
  | "usage limit"
  | "budget"
  | "outcome_unknown"
  | "timeout"
  | "prompt_error"
  | "claude_error"
  | "validation_error"
  | "ask_stage_error";

type OfRun = { workflow_id: string };
type Totals = OfRun & { total_cost_usd: number };
type OfAgent = { agent_id: string };
type OfState = OfAgent & { state_name: string };
/** `call_id` is unique in the run. */
export type ToolCallEvent = OfAgent & { call_id: string; tool_name: string; detail: string };

/** What a state run journals beside the engine's own kinds. The names are Raymond's. */
type Payloads = {
  workflow_started: OfRun & { scope_dir: string; debug_dir: string };
  workflow_completed: Totals;
  workflow_failed: Totals;
  workflow_cancelled: Totals;
  workflow_paused: Totals & { paused_agent_count: number };
  workflow_waiting: Totals & {
    paused_agent_count: number;
    /** Unset if the provider did not say. */
    reset_time?: string;
    wait_seconds: number;
  };
  workflow_resuming: OfRun;
  state_started: OfState & { state_type: "markdown" | "script" };
  state_completed: OfState & {
    cost_usd: number;
    total_cost_usd: number;
    session_id: string;
    duration_ms: number;
    input_tokens: number | null;
  };
  script_output: OfState & {
    step_number: number;
    stdout: string;
    stderr: string;
    exit_code: number;
    execution_time_ms: number;
    env_vars: Record<string, string>;
    truncated: boolean;
  };
  print_output: OfAgent & { content: string };
  transition_occurred: OfAgent & {
    from_state: string;
    to_state: string;
    transition_type: string;
    metadata: JsonObject;
  };
  agent_spawned: {
    parent_agent_id: string;
    new_agent_id: string;
    initial_state: string;
    from_state: string;
  };
  agent_terminated: OfAgent & { result_payload: string };
  agent_paused: OfAgent & { reason: PauseReason; error: string };
  agent_ask_started: OfAgent & {
    ask_id: string;
    prompt: string;
    next_state: string;
    timeout: string;
    choices: string[];
  };
  agent_resting: OfAgent & { rest: "join" | "sleep" | "wait"; next_state: string; until: string };
  agent_ask_resumed: OfAgent & { ask_id: string };
  /** What a person told the agent. */
  message_told: OfAgent & { message_id: number; text: string };
  /** The model has it now. It repeats the text, so that a reader needs no other row. */
  message_delivered: OfAgent & { message_id: number; text: string };
  claude_invocation_started: OfState & {
    session_id: string;
    is_fork: boolean;
    is_reminder: boolean;
    reminder_attempt: number;
  };
  claude_stream_output: OfState & { step_number: number; json_object: JsonObject };
  tool_invocation: ToolCallEvent;
  /** It repeats its call, so that a reader needs no other row. A killed call has none. */
  tool_result: ToolCallEvent & { output: string; is_error: boolean; duration_ms: number };
  progress_message: OfAgent & { message: string };
  error_occurred: OfAgent & {
    error_type: string;
    error_message: string;
    current_state: string;
    is_retryable: boolean;
    retry_count: number;
    max_retries: number;
  };
};

export type StateEvent = {
  [Kind in keyof Payloads]: { kind: Kind } & Payloads[Kind];
}[keyof Payloads];

/** The state event in a row of a state run's journal, unless the row is the engine's. */
export function stateEventOf(
  { kind, payload }: { kind: string; payload: JsonObject },
): StateEvent | undefined {
  return /^(run|step)_/.test(kind) ? undefined : { kind, ...payload } as StateEvent;
}
