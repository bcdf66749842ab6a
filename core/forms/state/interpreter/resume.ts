// What a person's resume or retry does to the agents of a run.

import { awaitsPermission } from "../../../engine/asks/permissions.ts";
import { mayRepeat } from "../../../engine/attempts.ts";
import type { Tx } from "../../../engine/engine.ts";
import type { Reopening } from "../../../engine/form.ts";
import type { Store } from "../../../store/store.ts";
import { type Agent, currentKeyOf, movableAgents, saveAgent, stepKeyOf } from "../agent.ts";
import { recordEvent } from "../events.ts";
import type { Move } from "../language/move.ts";
import { reclaimWorktrees } from "../workspace.ts";
import { apply, contextOf, endRunIfDone } from "./apply.ts";
import { agentToBypass, bypassed } from "./bypass.ts";
import { type Change, type DecisionContext, pause } from "./change.ts";
import { outcomeUnknown } from "./failure.ts";
import { openAsk, suspend } from "./suspension.ts";
import { refusalOf } from "./transition.ts";

export function resumeAgents(
  tx: Tx,
  runId: string,
  reopening: Reopening & { failedStepKey?: string },
): void {
  const { store } = tx;
  recordEvent(tx, runId, { kind: "workflow_resuming", workflow_id: runId });
  if (reopening.isFresh) startNewConversations(store, runId);
  reclaimWorktrees(store, runId);
  const withTimer = new Set(store.timers.ofRun.all({ runId }).map(({ stepKey }) => stepKey));
  const lastOf = (agent: Agent) =>
    store.attempts.latestOfStep.get({ runId, stepKey: currentKeyOf(agent) });
  const stopped = movableAgents(store, runId).filter((agent) => {
    if (awaitsPermission(store, { runId, stepKey: currentKeyOf(agent) })) return false;
    const last = lastOf(agent);
    return !withTimer.has(currentKeyOf(agent)) && (!last || last.endedMs !== undefined);
  });
  const { bypass, failedStepKey, unknownOutcome } = reopening;
  const chosen = bypass && agentToBypass(stopped, bypass, failedStepKey);
  for (const agent of stopped.filter((agent) => agent !== chosen)) {
    apply(tx, runId, resumed(agent, mayRepeat(lastOf(agent), reopening), contextOf(tx, runId)));
  }
  // Last, since its result may end a join, and so move an agent that was read above.
  if (bypass && chosen) {
    apply(tx, runId, bypassed(tx, runId, chosen, bypass, unknownOutcome === "repeat"));
  }
  endRunIfDone(tx, runId);
}

function resumed(
  { ask, suspension, error: _, ...agent }: Agent,
  isAllowed: boolean,
  context: DecisionContext,
): Change {
  // A state that had finished does not run again. Its ask, wait, sleep or join is reopened.
  const move: Move | undefined = ask
    ? { kind: "ask", ask }
    : suspension && { kind: "suspension", suspension };
  const refusal = move && refusalOf(agent, move, context.settings);
  if (refusal) return pause(agent, "validation_error", refusal);
  if (ask) return openAsk(agent, ask, context);
  if (suspension) return suspend(agent, suspension, context);
  if (!isAllowed) return outcomeUnknown(agent, "it did not finish");
  // Counts start afresh. A conversation that the state began holds work and spend, so it stays.
  const { conversation, cutShort } = agent.progress ?? {};
  const progress = conversation || cutShort ? { conversation, cutShort } : undefined;
  return {
    agent: { ...agent, status: "working", progress },
    events: [],
    effects: [{ kind: "queue" }],
  };
}

/**
 * What `--fresh` does before a run goes on: its paused agents start new conversations.
 * If none is paused, those that were stopped or are asking do. Frames on the stack keep theirs.
 */
export function startNewConversations(store: Store, runId: string): void {
  const agents = movableAgents(store, runId);
  const paused = agents.filter(({ status }) => status === "paused");
  const others = () => agents.filter((agent) => mayStartOver(store, runId, agent));
  for (const agent of paused.length > 0 ? paused : others()) {
    const location = { ...agent.location, history: { kind: "fresh" } } as const;
    saveAgent(store, runId, { ...agent, location, progress: undefined });
  }
}

function mayStartOver(store: Store, runId: string, agent: Agent): boolean {
  if (agent.status !== "working") return agent.status === "asking";
  // The rest of an at_most_once state is queued already, so nothing would ask for --force.
  const last = store.attempts.latestOfStep.get({ runId, stepKey: stepKeyOf(agent) });
  return !(last?.mayHaveActed && last.endedMs === undefined);
}
