// The border between the pure decisions of this folder and the store.

import { queueAttempt } from "../../engine/attempts.ts";
import type { Tx } from "../../engine/engine.ts";
import { endRun, getRun } from "../../engine/runs.ts";
import { setTimer } from "../../engine/timers.ts";
import { openWait } from "../../engine/waits.ts";
import type { AgentStatus } from "../../store/agents.ts";
import {
  type Agent,
  isAtScript,
  loadAgent,
  loadAgents,
  MAIN_AGENT,
  type Place,
  saveAgent,
  stepKeyOf,
} from "../agent.ts";
import { recordEvent } from "../events.ts";
import { loadSettings } from "../settings.ts";
import type { Change, Effect, Situation } from "./change.ts";

const MAX_ERRORS_LISTED = 20;

export function situationOf(tx: Tx, runId: string, agentId: string): Situation {
  const { store, nowMs, random } = tx;
  return {
    run: getRun(store, runId),
    settings: loadSettings(store, runId),
    nowMs,
    random,
    topFrame: () => store.frames.top.get({ runId, agentId })?.body as Place | undefined,
    isAgentIdTaken: (id) => store.agents.byId.get({ runId, agentId: id }) !== undefined,
  };
}

export function apply(tx: Tx, runId: string, { agent, events, effects }: Change): void {
  saveAgent(tx.store, runId, agent);
  for (const event of events) recordEvent(tx, runId, event);
  for (const effect of effects) applyEffect(tx, runId, agent, effect);
}

/** Applies the change, and ends the run if that was its last agent with anything to do. */
export function applyAndSettle(tx: Tx, runId: string, change: Change): void {
  apply(tx, runId, change);
  if (change.agent.status === "ended" || change.agent.status === "paused") settle(tx, runId);
}

function applyEffect(tx: Tx, runId: string, agent: Agent, effect: Effect): void {
  const { store } = tx;
  const stack = { runId, agentId: agent.id };
  switch (effect.kind) {
    case "queue":
      return queueState(tx, runId, agent);
    case "push":
      return void store.frames.push.run({ ...stack, body: effect.frame });
    case "pop":
      return void store.frames.pop.run(stack);
    case "clear_stack":
      return void store.frames.clear.run(stack);
    case "spawn":
      saveAgent(store, runId, effect.worker);
      return queueState(tx, runId, effect.worker);
    case "open_ask": {
      const { askId: event, expiresMs } = effect;
      const stepKey = `${stepKeyOf(agent)}/ask`;
      return void openWait(tx, {
        runId,
        project: getRun(store, runId).project,
        stepKey,
        event,
        expiresMs,
        detail: agent.ask,
      });
    }
    case "set_timer":
      return setTimer(tx, {
        runId,
        stepKey: stepKeyOf(agent),
        kind: effect.timer,
        dueMs: effect.dueMs,
      });
    case "fail_run":
      return endRun(tx, runId, { status: "failed", error: effect.error });
  }
}

export function queueState(tx: Tx, runId: string, agent: Agent): void {
  // The last answer resumes the run, which queues what is held back here.
  const isHeld = !agent.progress && hasAgent(tx, runId, "asking") &&
    loadSettings(tx.store, runId).onAsk === "pause";
  if (isHeld) return;
  const cursor = {
    index: agent.counts.steps - 1,
    construct: isAtScript(agent) ? "task" : "agent",
    stepKey: stepKeyOf(agent),
  } as const;
  if (agent.id === MAIN_AGENT) tx.store.runs.move.run({ id: runId, cursor, nowMs: tx.nowMs });
  queueAttempt(tx, {
    runId,
    stepKey: cursor.stepKey,
    kind: cursor.construct,
    executor: "local",
    input: agent.given.input,
  });
}

export function settle(tx: Tx, runId: string): void {
  if (hasAgent(tx, runId, "working") || hasAgent(tx, runId, "asking")) return;
  if (!hasAgent(tx, runId, "paused")) {
    const output = loadAgent(tx.store, runId, MAIN_AGENT).result;
    return endRun(tx, runId, { status: "succeeded", output });
  }
  const paused = loadAgents(tx.store, runId).filter(({ status }) => status === "paused");
  recordEvent(tx, runId, {
    kind: "workflow_paused",
    workflow_id: runId,
    total_cost_usd: getRun(tx.store, runId).costUsd,
    paused_agent_count: paused.length,
  });
  endRun(tx, runId, { status: "failed", error: listErrors(paused) });
}

function listErrors(paused: Agent[]): string {
  const lines = paused.slice(0, MAX_ERRORS_LISTED)
    .map(({ id, place, error }) => `${id} paused at ${place.state}: ${error}`);
  if (paused.length > lines.length) lines.push(`and ${paused.length - lines.length} more agents`);
  return lines.join("\n");
}

function hasAgent({ store }: Tx, runId: string, status: AgentStatus): boolean {
  return store.agents.anyWithStatus.get({ runId, status }) !== undefined;
}
