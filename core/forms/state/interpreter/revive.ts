// What a person's resume or retry does to the agents of a run.

import type { Tx } from "../../../engine/engine.ts";
import { outcomeUnknown, type Reopening } from "../../../engine/form.ts";
import { type Agent, agentIdOf, loadAgents, stepKeyOf } from "../agent.ts";
import { recordEvent } from "../events.ts";
import { loadSettings } from "../settings.ts";
import { forgetUsageLimits, usageLimitSleepers } from "../usage_limits.ts";
import { apply, queueState, situationOf } from "./apply.ts";
import { openAsk } from "./ask.ts";
import type { Change } from "./change.ts";
import { inDoubt } from "./doubt.ts";
import { beginRest } from "./rest.ts";
import { settle } from "./settle.ts";

export function reviveAgents(tx: Tx, runId: string, reopening: Reopening): void {
  recordEvent(tx, runId, { kind: "workflow_resuming", workflow_id: runId });
  // The person may have changed their plan or their account.
  forgetUsageLimits(tx.store, runId, loadSettings(tx.store, runId));
  const backOffs = tx.store.timers.ofRun.all({ runId }).filter(({ kind }) => kind === "retry");
  const stillWaiting = new Set(
    [...tx.store.waits.ofRun.all({ runId }), ...backOffs].map(({ stepKey }) => agentIdOf(stepKey)),
  );
  const sleepers = new Set(usageLimitSleepers(tx.store, runId));
  for (const agent of loadAgents(tx.store, runId)) {
    const step = { runId, stepKey: stepKeyOf(agent) };
    if (
      agent.status === "ended" || stillWaiting.has(agent.id) ||
      tx.store.attempts.liveOfStep.get(step)
    ) continue;
    tx.store.timers.deleteOfStep.run(step);
    // A sleeper has not failed, so it goes on just as if its timer had fired.
    if (sleepers.has(agent.id)) queueState(tx, runId, agent);
    else apply(tx, runId, revived(tx, runId, agent, reopening));
  }
  settle(tx, runId);
}

function revived(
  tx: Tx,
  runId: string,
  { ask, rest, error: _, ...agent }: Agent,
  { unknownOutcome }: Reopening,
): Change {
  // A state that had finished is not paid for again: its ask or its rest is simply taken up.
  if (ask) return openAsk(agent, ask, situationOf(tx, runId, agent.id));
  if (rest) return beginRest(agent, rest, situationOf(tx, runId, agent.id));
  if (agent.mayHaveActed && unknownOutcome === "refuse") throw outcomeUnknown(stepKeyOf(agent));
  if (agent.mayHaveActed && unknownOutcome === "hold") return inDoubt(agent, "it did not finish");
  // Counts start afresh. A conversation that the state began holds work and spend, so it stays.
  const { conversation, cutShort } = agent.progress ?? {};
  const progress = conversation || cutShort ? { conversation, cutShort } : undefined;
  return {
    agent: { ...agent, status: "working", mayHaveActed: false, progress },
    events: [],
    effects: [{ kind: "queue" }],
  };
}
