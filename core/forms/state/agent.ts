import { z } from "zod";
import { StoredAsk } from "../../engine/asks/asks.ts";
import type { AgentStatus } from "../../store/agents.ts";
import type { Step } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import type { Conversation, History } from "../../worker/agents/backend.ts";
import { CheckpointRef } from "../../worker/workspace/checkpoints.ts";
import type { Destination } from "./language/move.ts";
import { isScriptFile } from "./scopes/scope.ts";
import { convertAgent, convertLocation } from "./stored_paths.ts";

export const MAIN_AGENT = "main";
/** The agent that runs a manifest's `finally`. */
export const CLEANUP_AGENT = "finally";

const Text = z.string();
const Counts = z.record(Text, z.int());

const StoredConversation = z.object({
  id: Text,
  reportedCostUsd: z.number(),
  estimatedCostUsd: z.number().optional(),
  contextTokens: z.number(),
  backend: Text.optional(),
  command: Text.optional(),
  cwd: Text.optional(),
});

/** Where an agent is. A call pushes one as its frame, and the result goes back to it. */
const Location = z.object({
  scope: Text,
  state: Text,
  history: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("fresh") }),
    z.object({ kind: z.literal("branch_latest"), ids: z.record(Text, Text).optional() }),
    z.object({ kind: z.enum(["continue", "branch"]), conversation: StoredConversation }),
  ]),
  cwd: Text,
  taskFolder: Text,
  /** How many workflows deep. */
  depth: z.int(),
  /** Set inside another workflow: the locator that the run's own workflow used to enter it. */
  calledWorkflow: Text.optional(),
  /** The queue of the state that entered this workflow, for its states that name none. */
  queue: Text.optional(),
});
export type Location = z.infer<typeof Location>;

const Deadline = { timeout: StoredAsk.shape.timeout, timeoutNext: Text.optional() };

/** The engine's ask, where every answer must lead to a state. */
const AgentAsk = StoredAsk.extend({
  folder: Text,
  next: Text,
  choices: z.array(z.object({ label: Text, next: Text })).optional(),
});
export type AgentAsk = z.infer<typeof AgentAsk>;

const Agent = z.object({
  id: Text,
  status: z.enum(["working", "asking", "waiting", "joining", "paused", "ended"]),
  location: Location,
  /** The inputs of the current state. The next state does not inherit them. */
  inputs: z.object({
    input: Text.optional(),
    attributes: z.record(Text, Text).optional(),
    askId: Text.optional(),
    answeredBy: Text.optional(),
  }),
  /** What carries over between attempts at the current state. */
  progress: z.object({
    limitWaits: z.int().optional(),
    reminder: z.object({ count: z.int(), problem: Text }).optional(),
    cutShort: z.boolean().optional(),
    /** The conversation that this state has begun, and that its next turn goes on in. */
    conversation: StoredConversation.optional(),
  }).optional(),
  /** The open question of an asking agent. */
  ask: AgentAsk.optional(),
  /** What a waiting or joining agent waits for. */
  suspension: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("join"), next: Text }),
    z.object({
      kind: z.literal("sleep"),
      next: Text,
      dueMs: z.number().optional(),
      input: Text.optional(),
    }),
    z.object({ kind: z.literal("wait"), next: Text, event: Text, key: Text, ...Deadline }),
  ]).optional(),
  /** A child agent's parent, with the number of joins that it had made. */
  forkedBy: z.object({ id: Text, joins: z.int() }).optional(),
  /** In a run with a workspace. See workspace.ts. */
  workspace: z.object({
    /** The agent whose worktree it works in. Unset is the main agent. */
    owner: Text.optional(),
    /** Where the branch of a child's own worktree began. */
    startCommit: Text.optional(),
    checkpoint: CheckpointRef.optional(),
    /** What that checkpoint holds of its task folder. */
    taskCommit: Text.optional(),
  }).optional(),
  /** Why a paused agent stopped. */
  error: Text.optional(),
  /** The payload that an ended agent ended with. */
  result: Text.optional(),
  counts: z.object({
    steps: z.int(),
    visits: Counts,
    /** The numbers in children's ids: one count for each forked workflow, and one for plain forks. */
    forks: Counts,
    tasks: z.int(),
    joins: z.int(),
  }),
});
export type Agent = z.infer<typeof Agent>;
export type Inputs = Agent["inputs"];
export type StateProgress = NonNullable<Agent["progress"]>;

export function newAgent(id: string, location: Location, inputs: Inputs): Agent {
  const counts = { steps: 0, visits: {}, forks: {}, tasks: 0, joins: 0 };
  return enter({ id, status: "working", location, inputs, counts }, location, inputs);
}

/** The agent at the beginning of a state, with nothing left of the last. */
export function enter(agent: Agent, location: Location, inputs: Inputs): Agent {
  const { id, counts, forkedBy, workspace } = agent;
  const keepsTask = location.taskFolder === agent.location.taskFolder;
  const visits = { ...counts.visits, [location.state]: (counts.visits[location.state] ?? 0) + 1 };
  return {
    id,
    status: "working",
    forkedBy,
    workspace: keepsTask ? workspace : workspace && { ...workspace, taskCommit: undefined },
    location,
    inputs,
    counts: { ...counts, steps: counts.steps + 1, visits },
  };
}

/** The part of a location that a move's destination decides. `origin` is the run's own scope. */
export function locationAt(
  { scope, locator, state, queue }: Destination,
  from: Location,
  origin: string,
): Pick<Location, "scope" | "state" | "calledWorkflow" | "queue"> {
  if (scope === undefined) queue = from.queue;
  scope ??= from.scope;
  return {
    scope,
    state,
    queue: scope === origin ? undefined : queue,
    calledWorkflow: scope === origin ? undefined : from.calledWorkflow ?? locator,
  };
}

/** Such as `main/REVIEW.md[2]`, for the third visit. */
export function stepKeyOf({ id, location, counts }: Agent): string {
  return `${id}/${location.state}[${(counts.visits[location.state] ?? 1) - 1}]`;
}

/** The same, or the key of the ask, wait or sleep that follows that state, if the agent is at one. */
export function currentKeyOf(agent: Agent): string {
  const after = agent.ask ? "ask" : agent.suspension?.kind;
  return after && after !== "join" ? `${stepKeyOf(agent)}/${after}` : stepKeyOf(agent);
}

/** Reads such a key back. `main/REVIEW.md[2]/ask` has the name `REVIEW.md (3) ask`. */
export function stateAtKey(stepKey: string): { name: string; nodeId: string; agentId?: string } {
  const [, agentId, nodeId = stepKey, visit = 0, part = ""] =
    /^(.*?)\/(.*)\[(\d+)\]\/?(.*)$/.exec(stepKey) ?? [];
  const count = Number(visit) ? ` (${Number(visit) + 1})` : "";
  return { name: `${nodeId}${count} ${part}`.trimEnd(), nodeId, agentId };
}

/** The step that the agent is at, as the engine names it. */
export function stepOf(runId: string, agent: Agent): Step {
  const { state: nodeId, calledWorkflow } = agent.location;
  return { runId, stepKey: currentKeyOf(agent), nodeId, agentId: agent.id, calledWorkflow };
}

export function isAtScript({ location }: Agent): boolean {
  return isScriptFile(location.state);
}

/** What the agent's next turn starts from. */
export function historyOf(agent: Agent): History {
  const conversation = agent.progress?.conversation;
  const history: History = conversation
    ? { kind: "continue", conversation }
    : agent.location.history;
  return history.kind === "continue" && isProbingLimit(agent)
    ? { ...history, kind: "branch" }
    : history;
}

/**
 * Each turn that a usage limit refuses leaves its prompt in the conversation. So after two
 * refusals, turns run on a branch of it, which is kept only if the model answers.
 */
export function isProbingLimit({ progress }: Agent): boolean {
  return (progress?.limitWaits ?? 0) > 1;
}

export function conversationOf(agent: Agent): Conversation | undefined {
  const history = historyOf(agent);
  return "conversation" in history ? history.conversation : undefined;
}

/** The state's next turn, if it needs one, goes on in this conversation. */
export function continueIn(agent: Agent, conversation: Conversation): Agent {
  const { history } = agent.location;
  if (history.kind === "continue" && history.conversation.id === conversation.id) {
    return { ...agent, location: { ...agent.location, history: { ...history, conversation } } };
  }
  return { ...agent, progress: { ...agent.progress, conversation } };
}

/** The state is done: the conversation it began is now the agent's own. */
export function adoptConversation(agent: Agent): Agent {
  const conversation = agent.progress?.conversation;
  const history = conversation
    ? { kind: "continue", conversation } as const
    : agent.location.history;
  return { ...agent, location: { ...agent.location, history }, progress: undefined };
}

/**
 * A turn failed and reported its cost, so the state starts over from where it first started.
 * But a reminder, or a turn that was cut short, must continue in the same conversation.
 */
export function startOver(agent: Agent): Agent {
  const { progress } = agent;
  if (!progress || progress.reminder || progress.cutShort) return agent;
  return { ...agent, progress: { ...progress, conversation: undefined } };
}

export function agentAt(store: Store, { runId, agentId = MAIN_AGENT }: Step): Agent {
  return loadAgent(store, runId, agentId);
}

export function loadAgent(store: Store, runId: string, agentId: string): Agent {
  return agentOf(store, store.agents.byId.one({ runId, agentId }));
}

export function loadAgents(store: Store, runId: string): Agent[] {
  return store.agents.ofRun.all({ runId }).map((row) => agentOf(store, row));
}

/** The agents that have not ended. While the run cleans up, those are only the clean-up's. */
export function movableAgents(store: Store, runId: string): Agent[] {
  return store.agents.movable.all({ runId }).map((row) => agentOf(store, row));
}

export function agentOf({ paths }: Store, { body }: { body: object }): Agent {
  return convertAgent(Agent.parse(body), paths.toAbsolute);
}

export function frameOf({ paths }: Store, { body }: { body: object }): Location {
  return convertLocation(Location.parse(body), paths.toAbsolute);
}

export function saveAgent(store: Store, runId: string, agent: Agent): void {
  store.agents.save.run({
    runId,
    agentId: agent.id,
    status: agent.status,
    joinKey: agent.forkedBy && joinKeyOf(agent.forkedBy),
    body: convertAgent(agent, store.paths.toStored),
  });
}

export function joinKeyOf({ id, joins }: { id: string; joins: number }): string {
  return `${joins} ${id}`;
}

export function hasAgent(store: Store, runId: string, status: AgentStatus): boolean {
  return store.agents.anyWithStatus.get({ runId, status }) !== undefined;
}
