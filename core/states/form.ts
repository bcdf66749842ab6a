import { broken } from "../asks/constraints.ts";
import type { Tx } from "../engine/engine.ts";
import type { Form } from "../engine/form.ts";
import { textOf } from "../json.ts";
import { type Agent, agentIdOf, loadAgent, loadAgents, type PutAsk, stepKeyOf } from "./agent.ts";
import { recordEvent } from "./events.ts";
import { apply, applyAndSettle, queueState, settle, situationOf } from "./interpreter/apply.ts";
import { askAnswered, askTimedOut, openAsk } from "./interpreter/ask.ts";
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
    if (timer.kind === "sleep") {
      recordEvent(tx, run.id, { kind: "workflow_resuming", workflow_id: run.id });
    }
    queueState(tx, run.id, loadAgent(tx.store, run.id, agentIdOf(timer.stepKey)));
  },

  waitClosed(tx, run, wait, outcome) {
    const agent = loadAgent(tx.store, run.id, agentIdOf(wait.stepKey));
    const ask = wait.detail as PutAsk;
    if (outcome.kind === "delivered") checkSlotsFilled(tx, run.id, ask);
    const change = outcome.kind === "timed_out"
      ? askTimedOut(agent, ask, wait.event)
      : askAnswered(agent, ask, wait.event, textOf(outcome.payload));
    applyAndSettle(tx, run.id, change);
  },

  ending(tx, run, status) {
    const totals = { workflow_id: run.id, total_cost_usd: run.costUsd };
    recordEvent(tx, run.id, { kind: ENDINGS[status], ...totals });
  },

  reopened(tx, run) {
    recordEvent(tx, run.id, { kind: "workflow_resuming", workflow_id: run.id });
    const stillAsking = new Set(
      tx.store.waits.ofRun.all({ runId: run.id }).map(({ stepKey }) => agentIdOf(stepKey)),
    );
    for (const agent of loadAgents(tx.store, run.id)) {
      if (agent.status !== "ended" && !stillAsking.has(agent.id)) revive(tx, run.id, agent);
    }
    settle(tx, run.id);
  },
};

/** However the answer comes, the next state counts on the files that its ask demanded. */
function checkSlotsFilled({ store }: Tx, runId: string, { files, uploaded }: PutAsk): void {
  const slot = files?.slots[0];
  if (!slot || uploaded || !loadSettings(store, runId).takesUploads) return;
  throw broken(
    "slot_missing",
    `"${slot.name}" is missing. Send it as a file in a multipart form`,
    slot.name,
  );
}

function revive(tx: Tx, runId: string, { ask, error: _, ...agent }: Agent): void {
  // An ask that went with its run is put again, without paying for its state a second time.
  if (ask) return apply(tx, runId, openAsk(agent, ask, situationOf(tx, runId, agent.id)));
  const step = { runId, stepKey: stepKeyOf(agent) };
  if (tx.store.attempts.liveOfStep.get(step)) return;
  tx.store.timers.deleteOfStep.run(step);
  // Counts start afresh. A conversation that the state began holds work and spend, so it stays.
  const { conversation, cutShort } = agent.progress ?? {};
  const progress = conversation || cutShort ? { conversation, cutShort } : undefined;
  apply(tx, runId, {
    agent: { ...agent, status: "working", progress },
    events: [],
    effects: [{ kind: "queue" }],
  });
}
