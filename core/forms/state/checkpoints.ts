// A state run's checkpoints: a row for each move of an agent, and the agents as they were at one.

import { z } from "zod";
import { textOf } from "../../base/json.ts";
import {
  checkpointsOf,
  noCheckpoint,
  noSuchStep,
  recentSteps,
  saveCheckpoint,
} from "../../engine/checkpoints.ts";
import type { Checkpoint } from "../../store/checkpoints.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import {
  type Agent,
  agentOf,
  currentKeyOf,
  frameOf,
  loadAgent,
  type Location,
  MAIN_AGENT,
  stepKeyOf,
} from "./agent.ts";
import { withoutExtension } from "./scopes/scope.ts";
import type { Effect } from "./interpreter/change.ts";
import { convertAgent, convertLocation } from "./stored_paths.ts";

const Body = z.object({
  /** Its `visits` add to those of its earlier rows. Its input is in its step's attempts. */
  agent: z.looseObject({ counts: z.looseObject({ visits: z.record(z.string(), z.int()) }) })
    .optional(),
  pushed: z.looseObject({}).optional(),
  dropped: z.enum(["pop", "clear_stack"]).optional(),
});

export interface PastAgent {
  agent: Agent;
  /** Its stack, from the bottom. */
  frames: Location[];
  /** How long the journal was when it came to its step. */
  seq: number;
}

/** The agent has come to a step, or to its end. `effects` say what that did to its stack. */
export function checkpointAgent(
  store: Store,
  runId: string,
  agent: Agent,
  effects: Effect[] = [],
): void {
  const { toStored } = store.paths;
  const { counts, inputs, location: { state } } = agent;
  const body: z.infer<typeof Body> = {
    agent: convertAgent({
      ...agent,
      progress: undefined,
      inputs: { ...inputs, input: undefined },
      counts: { ...counts, visits: { [state]: counts.visits[state] ?? 1 } },
    }, toStored),
  };
  for (const effect of effects) {
    if (effect.kind === "push") body.pushed = convertLocation(effect.frame, toStored);
    if (effect.kind === "pop" || effect.kind === "clear_stack") body.dropped = effect.kind;
  }
  saveCheckpoint(store, { runId, agentId: agent.id, stepKey: currentKeyOf(agent), body });
}

/** The whole agent as it comes to a fork, so that the fork can be forked in turn. */
export function checkpointOfFork(store: Store, runId: string, agent: Agent): void {
  const withoutInput = { ...agent, inputs: { ...agent.inputs, input: undefined } };
  const body = { agent: convertAgent(withoutInput, store.paths.toStored) };
  saveCheckpoint(store, { runId, agentId: agent.id, body });
}

/** The start of the step with that key, or of the last visit to the state of that name. */
export function checkpointNamed(store: Store, run: Run, name: string): Checkpoint {
  const runId = run.id;
  const { stepKey } = store.attempts.latestOfStep.get({ runId, stepKey: name }) ??
    store.attempts.latestOfStep.get({ runId, stepKey: `${MAIN_AGENT}/${name}` }) ??
    store.checkpoints.lastVisit.get({ runId, name }) ?? {};
  if (stepKey === undefined) {
    const known = recentSteps(store, runId)
      .flatMap(({ stepKey, nodeId }) => [withoutExtension(nodeId), nodeId, stepKey]);
    throw noSuchStep(run, name, known);
  }
  const checkpoint = store.checkpoints.firstOfStep.get({ runId, stepKey });
  if (!checkpoint) throw noCheckpoint(stepKey);
  return checkpoint;
}

/** Every agent that the run had at that checkpoint, each at the start of the step that it was in. */
export async function agentsAt(store: Store, at: Checkpoint): Promise<PastAgent[]> {
  const { runId } = at;
  const replayed = new Map<
    string,
    { body: object; visits: object; frames: object[]; seq: number }
  >();
  for await (const { id, seq, agentId, body } of checkpointsOf(store, runId)) {
    // Agents that one command moved share a `seq`, and those saved after this one count too.
    if (seq > at.seq) break;
    if (agentId === undefined || (agentId === at.agentId && id > at.id)) continue;
    const { agent, pushed, dropped } = Body.parse(body);
    const past = replayed.get(agentId) ?? { body: {}, visits: {}, frames: [], seq };
    replayed.set(agentId, past);
    if (dropped) past.frames.splice(dropped === "pop" ? -1 : 0);
    if (pushed) past.frames.push(pushed);
    if (!agent) continue;
    const visits = Object.assign(past.visits, agent.counts.visits);
    Object.assign(past, { seq, body: { ...agent, counts: { ...agent.counts, visits } } });
  }
  return [...replayed.values()].map((past) => ({
    agent: atStart(store, runId, agentOf(store, past)),
    frames: past.frames.map((body) => frameOf(store, { body })),
    seq: past.seq,
  }));
}

function atStart(store: Store, runId: string, agent: Agent): Agent {
  if (agent.status !== "working" && agent.status !== "paused") return agent;
  const attempt = store.attempts.latestOfStep.get({ runId, stepKey: stepKeyOf(agent) });
  // A state that an open ask holds back has no attempt yet.
  const { input } = attempt ?? loadAgent(store, runId, agent.id).inputs;
  return {
    ...agent,
    status: "working",
    progress: undefined,
    error: undefined,
    inputs: { ...agent.inputs, input: input === undefined ? undefined : textOf(input) },
  };
}
