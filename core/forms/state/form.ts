import { broken } from "../../engine/asks/constraints.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Form, WaitOutcome } from "../../engine/form.ts";
import { textOf } from "../../base/json.ts";
import type { Wait } from "../../store/waits.ts";
import { type Agent, agentIdOf, loadAgent, type PutAsk } from "./agent.ts";
import { recordEvent } from "./events.ts";
import { apply, applyAndSettle, queueState } from "./interpreter/apply.ts";
import { askAnswered, askTimedOut } from "./interpreter/ask.ts";
import type { Change } from "./interpreter/change.ts";
import { waitTimedOut, wake } from "./interpreter/rest.ts";
import { reviveAgents } from "./interpreter/revive.ts";
import { loadSettings } from "./settings.ts";

const ENDINGS = {
  succeeded: "workflow_completed",
  failed: "workflow_failed",
  timed_out: "workflow_failed",
  cancelled: "workflow_cancelled",
} as const;

/** State workflows, as the engine sees them. */
export const stateForm: Form = {
  timerFired(tx, run, timer) {
    const agent = loadAgent(tx.store, run.id, agentIdOf(timer.stepKey));
    if (agent.rest?.kind === "sleep") {
      return apply(tx, run.id, wake(agent, agent.rest.next, agent.rest.input));
    }
    // Any other sleep was for a usage limit.
    if (timer.kind === "sleep") {
      recordEvent(tx, run.id, { kind: "workflow_resuming", workflow_id: run.id });
    }
    queueState(tx, run.id, agent);
  },

  waitClosed(tx, run, wait, outcome) {
    const agent = loadAgent(tx.store, run.id, agentIdOf(wait.stepKey));
    applyAndSettle(tx, run.id, afterWait(tx, agent, wait, outcome));
  },

  ending(tx, run, status) {
    recordEvent(tx, run.id, {
      kind: ENDINGS[status],
      workflow_id: run.id,
      total_cost_usd: run.costUsd,
    });
  },

  reopened: (tx, run, reopening) => reviveAgents(tx, run.id, reopening),
};

function afterWait({ store }: Tx, agent: Agent, wait: Wait, outcome: WaitOutcome): Change {
  if (agent.rest?.kind === "wait") {
    return outcome.kind === "timed_out"
      ? waitTimedOut(agent, agent.rest)
      : wake(agent, agent.rest.next, textOf(outcome.payload));
  }
  const ask = wait.detail as PutAsk;
  if (outcome.kind === "timed_out") return askTimedOut(agent, ask, wait.event);
  // However the answer comes, the next state counts on the files that its ask demanded.
  const slot = ask.files?.slots[0];
  if (slot && !ask.uploaded && loadSettings(store, wait.runId).isServed) {
    throw broken(
      "slot_missing",
      `"${slot.name}" is missing. Send it as a file in a multipart form`,
      slot.name,
    );
  }
  return askAnswered(agent, ask, wait.event, textOf(outcome.payload));
}
