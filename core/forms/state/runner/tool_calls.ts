import type { TurnEvent } from "../../../worker/agents/backend.ts";
import { KiB } from "../../../base/limits.ts";
import type { StateEvent, ToolCall } from "../events.ts";
import type { Execution } from "./step.ts";

/** The backend's own message, which is journalled too, holds more. */
const MAX_OUTPUT_CHARS = 16 * KiB;

/** Pairs one turn's tool calls with their results. */
export class ToolCalls {
  readonly #execution: Execution;
  /** By the backend's id, which another turn may use again. */
  readonly #open = new Map<string | undefined, { call: ToolCall; startedMs: number }>();
  #count = 0;

  constructor(execution: Execution) {
    this.#execution = execution;
  }

  begin({ id, name, detail }: TurnEvent & { kind: "tool_call" }): StateEvent[] {
    const { step: { agent, attempt }, nowMs } = this.#execution;
    const callId = `${attempt.spanId}-${++this.#count}`;
    const call = { agent_id: agent.id, call_id: callId, tool_name: name, detail };
    this.#open.set(id, { call, startedMs: nowMs() });
    return [{ kind: "tool_invocation", ...call }];
  }

  end({ id, output, isError }: TurnEvent & { kind: "tool_result" }): StateEvent[] {
    const open = this.#open.get(id);
    if (!open) return [];
    this.#open.delete(id);
    const kept = output.slice(0, MAX_OUTPUT_CHARS).toWellFormed();
    return [{
      kind: "tool_result",
      ...open.call,
      output: kept.length < output.length ? `${kept}…` : kept,
      is_error: isError,
      duration_ms: this.#execution.nowMs() - open.startedMs,
    }];
  }
}
