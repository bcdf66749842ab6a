// The border between the pure decisions of this folder and the store.

import { queueAttempt } from "../../../engine/attempts.ts";
import type { Tx } from "../../../engine/engine.ts";
import { awaitEvent } from "../../../engine/events.ts";
import { endRun, getRun } from "../../../engine/runs.ts";
import { setTimer } from "../../../engine/timers.ts";
import { openWait } from "../../../engine/waits.ts";
import {
  type Agent,
  agentOf,
  currentKeyOf,
  frameOf,
  hasAgent,
  isAtScript,
  joinKeyOf,
  loadAgent,
  MAIN_AGENT,
  saveAgent,
  stepKeyOf,
} from "../agent.ts";
import { recordEvent } from "../events.ts";
import { optionsAt } from "../pins.ts";
import { loadSettings } from "../settings.ts";
import { convertAsk, convertPlace } from "../stored_paths.ts";
import type { Change, Effect, Situation } from "./change.ts";
import { joined } from "./rest.ts";
import { settle } from "./settle.ts";

export function situationOf(tx: Tx, runId: string, agentId: string): Situation {
  const { store, nowMs, random } = tx;
  return {
    run: getRun(store, runId),
    settings: loadSettings(store, runId),
    nowMs,
    random,
    options: () => optionsAt(store, runId, loadAgent(store, runId, agentId).place),
    topFrame() {
      const row = store.frames.top.get({ runId, agentId });
      return row && frameOf(store, row);
    },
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
  if (["ended", "paused", "joining"].includes(change.agent.status)) settle(tx, runId);
}

function applyEffect(tx: Tx, runId: string, agent: Agent, effect: Effect): void {
  const { store } = tx;
  const stack = { runId, agentId: agent.id };
  switch (effect.kind) {
    case "queue":
      return queueState(tx, runId, agent);
    case "push":
      return void store.frames.push.run({
        ...stack,
        body: convertPlace(effect.frame, store.paths.toStored),
      });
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
        detail: agent.ask && convertAsk(agent.ask, store.paths.toStored),
      });
    }
    case "await_event": {
      const { event, key, expiresMs } = effect;
      const { project } = getRun(store, runId);
      return awaitEvent(tx, {
        runId,
        project,
        stepKey: `${stepKeyOf(agent)}/wait`,
        event,
        key,
        expiresMs,
      }, true);
    }
    case "try_join":
      return tryJoin(tx, runId, agent);
    case "set_timer":
      return setTimer(tx, {
        runId,
        stepKey: stepKeyOf(agent),
        kind: effect.timer,
        dueMs: effect.dueMs,
      });
    case "fail_run":
      return endRun(tx, runId, {
        status: "failed",
        error: effect.error,
        failedStepKey: currentKeyOf(agent),
      });
  }
}

export function queueState(tx: Tx, runId: string, agent: Agent): void {
  // The last answer resumes the run, which queues what is held back here.
  const isHeld = !agent.progress && hasAgent(tx.store, runId, "asking") &&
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
    effect: optionsAt(tx.store, runId, agent.place).effect,
    executor: "local",
    input: agent.given.input,
    calledWorkflow: agent.place.calledWorkflow,
  });
}

/** For an agent that has begun a join, or the parent of one that has ended. */
function tryJoin(tx: Tx, runId: string, agent: Agent): void {
  const { store } = tx;
  const joiner = agent.status === "ended"
    ? agent.forkedBy && loadAgent(store, runId, agent.forkedBy.id)
    : agent;
  if (joiner?.rest?.kind !== "join") return;
  const join = { runId, joinKey: joinKeyOf({ id: joiner.id, joins: joiner.counts.joins }) };
  if (store.agents.anyUnendedOfJoin.get(join)) return;
  apply(
    tx,
    runId,
    joined(
      joiner,
      joiner.rest.next,
      store.agents.ofJoin.all(join).map((row) => agentOf(store, row)),
    ),
  );
}
