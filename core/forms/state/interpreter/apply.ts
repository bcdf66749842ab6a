// The border between the pure decisions of this folder and the store.

import { addAsk } from "../../../engine/asks/asks.ts";
import { queueAttempt } from "../../../engine/attempts.ts";
import { endRun } from "../../../engine/endings.ts";
import type { Tx } from "../../../engine/engine.ts";
import { awaitEvent } from "../../../engine/events.ts";
import { getRun, takesSteps } from "../../../engine/runs.ts";
import { sleepUntil } from "../../../engine/waits.ts";
import type { AttemptRef } from "../../../store/attempts.ts";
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
  movableAgents,
  saveAgent,
  stepKeyOf,
  stepOf,
} from "../agent.ts";
import { checkpointAgent } from "../checkpoints.ts";
import { recordEvent } from "../events.ts";
import { pinnedScope, stateIn } from "../pins.ts";
import { routeOf } from "../queues.ts";
import { loadSettings } from "../settings.ts";
import { convertLocation } from "../stored_paths.ts";
import { branchOf } from "../workspace.ts";
import type { Change, DecisionContext, Effect } from "./change.ts";
import { joined } from "./suspension.ts";

const MAX_ERRORS_LISTED = 20;

export function contextOf(tx: Tx, runId: string): DecisionContext {
  const { store, nowMs, random } = tx;
  return {
    run: getRun(store, runId),
    settings: loadSettings(store, runId),
    nowMs,
    random,
    topFrame(agentId) {
      const row = store.frames.top.get({ runId, agentId });
      return row && frameOf(store, row);
    },
    isAgentIdTaken: (id) => store.agents.byId.get({ runId, agentId: id }) !== undefined,
  };
}

export function apply(tx: Tx, runId: string, { agent, events, effects }: Change): void {
  saveAgent(tx.store, runId, agent);
  for (const event of events) recordEvent(tx, runId, event);
  // A change with no effect, such as a pause, leaves the agent at its step.
  if (effects.length > 0) checkpointAgent(tx.store, runId, agent, effects);
  for (const effect of effects) applyEffect(tx, runId, agent, effect);
}

/** Applies the change, and ends the run if that was its last agent with anything to do. */
export function applyAndEndIfDone(tx: Tx, runId: string, change: Change): void {
  apply(tx, runId, change);
  if (["ended", "paused", "joining"].includes(change.agent.status)) endRunIfDone(tx, runId);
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
        body: convertLocation(effect.frame, store.paths.toStored),
      });
    case "pop":
      return void store.frames.pop.run(stack);
    case "clear_stack":
      return void store.frames.clear.run(stack);
    case "spawn":
      saveAgent(store, runId, effect.child);
      checkpointAgent(store, runId, effect.child);
      return queueState(tx, runId, effect.child);
    case "open_ask":
      return addAsk(tx, stepOf(runId, agent), effect.ask, effect.expiresMs);
    case "await_event":
      return awaitEvent(tx, { ...effect, ...stepOf(runId, agent) }, true);
    case "try_join":
      return tryJoin(tx, runId, agent);
    case "sleep":
      return sleepUntil(tx, stepOf(runId, agent), effect.dueMs);
    case "fail_run":
      return endRun(tx, runId, {
        status: "failed",
        error: effect.error,
        failedStepKey: currentKeyOf(agent),
      });
  }
}

/** `last` is the attempt that this one retries, and whose counts it carries on. */
export function queueState(tx: Tx, runId: string, agent: Agent, last?: AttemptRef): void {
  const { store, nowMs } = tx;
  // With --on-ask=pause no new state starts while an ask is open. The resume queues it later.
  const isHeld = !agent.progress && hasAgent(store, runId, "asking") &&
    loadSettings(store, runId).onAsk === "pause";
  if (isHeld) return;
  const step = stepOf(runId, agent);
  const kind = isAtScript(agent) ? "task" : "agent";
  const cursor = { index: agent.counts.steps - 1, construct: kind, stepKey: step.stepKey };
  if (agent.id === MAIN_AGENT) store.runs.move.run({ id: runId, cursor, nowMs });
  const scope = pinnedScope(store, runId, agent.location.scope);
  const { effect, limit } = stateIn(scope, agent.location.state) ?? {};
  queueAttempt(tx, {
    ...step,
    kind,
    effect,
    limitName: limit,
    executor: "local",
    ...routeOf(tx, runId, agent, scope),
    input: agent.inputs.input,
    failures: last?.failures,
    mayHaveActed: last?.mayHaveActed,
  });
}

/** For an agent that has begun a join, or the parent of one that has ended. */
function tryJoin(tx: Tx, runId: string, agent: Agent): void {
  const { store } = tx;
  const joiner = agent.status === "ended"
    ? agent.forkedBy && loadAgent(store, runId, agent.forkedBy.id)
    : agent;
  if (joiner?.suspension?.kind !== "join") return;
  const join = { runId, joinKey: joinKeyOf({ id: joiner.id, joins: joiner.counts.joins }) };
  if (store.agents.anyUnendedOfJoin.get(join)) return;
  const { workspace } = loadSettings(store, runId);
  apply(
    tx,
    runId,
    joined(
      joiner,
      joiner.suspension.next,
      store.agents.ofJoin.all(join).map((row) => agentOf(store, row)),
      (child) => workspace && branchOf(workspace, runId, child),
    ),
  );
}

/** Ends the run if no agent is left that can move without a person's retry. */
export function endRunIfDone(tx: Tx, runId: string): void {
  const { store } = tx;
  if (
    (["working", "asking", "waiting"] as const).some((status) => hasAgent(store, runId, status))
  ) return;
  const run = getRun(store, runId);
  if (!takesSteps(run)) return;
  if (!hasAgent(store, runId, "paused")) {
    return endRun(tx, runId, {
      status: "succeeded",
      output: loadAgent(store, runId, MAIN_AGENT).result,
    });
  }
  const agents = movableAgents(store, runId);
  const paused = agents.filter(({ status }) => status === "paused");
  // A clean-up that pauses has failed, and no retry takes it up.
  if (!run.ending) {
    recordEvent(tx, runId, {
      kind: "workflow_paused",
      workflow_id: runId,
      total_cost_usd: run.costUsd,
      paused_agent_count: pausedIds(agents).size,
    });
  }
  endRun(tx, runId, {
    status: "failed",
    error: listErrors(paused),
    failedStepKey: stepKeyOf(paused[0]!),
  });
}

/** The paused agents, and those whose join waits only for paused ones. `agents` is in order of creation. */
export function pausedIds(agents: Agent[]): Set<string> {
  const paused = new Set<string>();
  const joinsWithActiveChild = new Set<string>();
  // A child comes after its parent, so going backwards settles every child first.
  for (const { id, status, forkedBy, counts } of agents.toReversed()) {
    if (
      status === "paused" ||
      (status === "joining" && !joinsWithActiveChild.has(joinKeyOf({ id, joins: counts.joins })))
    ) paused.add(id);
    else if (status !== "ended" && forkedBy) joinsWithActiveChild.add(joinKeyOf(forkedBy));
  }
  return paused;
}

function listErrors(paused: Agent[]): string {
  const lines = paused.slice(0, MAX_ERRORS_LISTED).map(({ id, location, error }) =>
    `${id} paused at ${location.state}: ${error}`
  );
  if (paused.length > lines.length) lines.push(`and ${paused.length - lines.length} more agents`);
  return lines.join("\n");
}
