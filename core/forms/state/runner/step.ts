import type { Tx } from "../../../engine/engine.ts";
import type { Spending } from "../../../worker/agents/backend.ts";
import type { Slot, StepContext } from "../../../worker/processes/process.ts";
import type { Attempt } from "../../../store/attempts.ts";
import type { Agent } from "../agent.ts";
import type { StateEvent } from "../events.ts";
import type { Setback } from "../interpreter/setback.ts";
import type { Move } from "../language/move.ts";
import type { readMove } from "../language/reading.ts";
import type { Scope } from "../scopes/scope.ts";
import type { Settings } from "../settings.ts";

/** A started attempt, with all that is needed to execute it outside any transaction. */
export interface Step {
  attempt: Attempt;
  agent: Agent;
  settings: Settings;
  startedMs: number;
  /** The attempt's span, as W3C Trace Context writes it. */
  traceparent: string;
  /** A turn's share of what is left of the budget. */
  maxCostUsd?: number;
}

/** What executing a script and executing a prompt have in common. */
export interface Execution {
  step: Step;
  slot: Slot;
  context: StepContext;
  nowMs(): number;
  /** For whoever is watching now. */
  showLive(text: string): void;
  /** Commits a change, unless the run has ended under the step. */
  whileLive(change: (tx: Tx) => void): Promise<void>;
  journal(events: StateEvent[]): Promise<void> | undefined;
  read(output: Parameters<typeof readMove>[0]): Promise<StepReport["outcome"]>;
}

/** What came of executing a step. */
export interface StepReport {
  outcome: { kind: "moved"; move: Move; entered: Scope[] } | Setback;
  /** Journalled before the outcome. */
  events?: StateEvent[];
  turn?: Spending;
  /** The end of what it printed. It is stored only if the step was cut off. */
  lastOutput?: string;
}

export const INTERRUPTED: Setback = {
  kind: "interrupted",
  message: "interrupted: ray was stopped",
};

export function printEvents({ agent }: Step, prints: string[]): StateEvent[] {
  return prints.map((content) => ({ kind: "print_output", agent_id: agent.id, content }));
}

export function silenceMessage({ idleTimeoutMs }: StepContext): string {
  return `timed out after ${idleTimeoutMs / 1000} s without any output. ` +
    "Raise the timeout, or set it to 0 for none";
}
