import type { AskFile } from "../../engine/asks/folder.ts";
import type { Conversation, History } from "../../worker/agents/backend.ts";
import type { AgentStatus } from "../../store/agents.ts";
import type { Store } from "../../store/store.ts";
import type { Ask, Destination, Rest } from "./language/move.ts";
import { isScriptFile } from "./scopes/state_name.ts";
import { convertAgent, convertPlace } from "./stored_paths.ts";

export const MAIN_AGENT = "main";

/** Where an agent is. A call pushes one as its frame, and the result goes back to it. */
export type Place = {
  scope: string;
  state: string;
  history: History;
  cwd: string;
  taskFolder: string;
  /** How many workflows deep. */
  depth: number;
  /** Set outside the run's own workflow: the locator by which that one was left. */
  calledWorkflow?: string;
};

/** What one state is given, and the next is not. */
export type Given = {
  input?: string;
  attributes?: Record<string, string>;
  askId?: string;
};

/** How far a state has come that needs more than one attempt. */
export type Progress = {
  failures?: number;
  limitWaits?: number;
  reminder?: { count: number; problem: string };
  cutShort?: boolean;
  /** The conversation that this state has begun, and that its next turn goes on in. */
  conversation?: Conversation;
};

/** An ask as it was put to a person. */
export type PutAsk = Ask & {
  id: string;
  folder: string;
  putMs: number;
  displayed?: AskFile[];
  /** Set once it has been answered with a form. */
  uploaded?: AskFile[];
};

export type Agent = {
  id: string;
  status: AgentStatus;
  place: Place;
  given: Given;
  progress?: Progress;
  /** The open question of an asking agent. */
  ask?: PutAsk;
  /** What a waiting or joining agent rests for. */
  rest?: Rest;
  /** A worker's parent, with the number of joins that it had made. */
  forkedBy?: { id: string; joins: number };
  /** Whether an `at_most_once` state has begun, and has not been seen to fail. */
  mayHaveActed?: boolean;
  /** Why a paused agent stopped. */
  error?: string;
  /** The payload that an ended agent ended with. */
  result?: string;
  counts: {
    steps: number;
    visits: Record<string, number>;
    /** By what the workers' ids are made from; plain forks share one count. */
    forks: Record<string, number>;
    tasks: number;
    joins: number;
  };
};

export function newAgent(id: string, place: Place, given: Given): Agent {
  const counts = { steps: 0, visits: {}, forks: {}, tasks: 0, joins: 0 };
  return enter({ id, status: "working", place, given, counts }, place, given);
}

/** The agent at the beginning of a state, with nothing left of the last. */
export function enter({ id, counts, forkedBy }: Agent, place: Place, given: Given): Agent {
  const visits = { ...counts.visits, [place.state]: (counts.visits[place.state] ?? 0) + 1 };
  return {
    id,
    status: "working",
    forkedBy,
    place,
    given,
    counts: { ...counts, steps: counts.steps + 1, visits },
  };
}

/** The part of a place that a move's destination decides. `origin` is the run's own scope. */
export function placeAt(
  { scope, locator, state }: Destination,
  from: Place,
  origin: string,
): Pick<Place, "scope" | "state" | "calledWorkflow"> {
  scope ??= from.scope;
  return {
    scope,
    state,
    calledWorkflow: scope === origin ? undefined : from.calledWorkflow ?? locator,
  };
}

/** Such as `main/REVIEW.md[2]`, for the third visit. */
export function stepKeyOf({ id, place, counts }: Agent): string {
  return `${id}/${place.state}[${(counts.visits[place.state] ?? 1) - 1}]`;
}

/** The same, or the key of the ask or the wait that follows that state, if the agent is at one. */
export function currentKeyOf(agent: Agent): string {
  return stepKeyOf(agent) + (agent.ask ? "/ask" : agent.rest?.kind === "wait" ? "/wait" : "");
}

export function agentIdOf(stepKey: string): string {
  return stepKey.slice(0, stepKey.indexOf("/"));
}

export function isAtScript({ place }: Agent): boolean {
  return isScriptFile(place.state);
}

/** What the agent's next turn starts from. */
export function historyOf(agent: Agent): History {
  const conversation = agent.progress?.conversation;
  const history: History = conversation ? { kind: "continue", conversation } : agent.place.history;
  return history.kind === "continue" && isProbingLimit(agent)
    ? { ...history, kind: "branch" }
    : history;
}

/**
 * Each turn that a usage limit refuses leaves its prompt in the conversation. So once a limit
 * proves long, turns try on a copy, which is kept only if the model answers.
 */
export function isProbingLimit({ progress }: Agent): boolean {
  return (progress?.limitWaits ?? 0) > 1;
}

export function conversationOf(agent: Agent): Conversation | undefined {
  const history = historyOf(agent);
  return "conversation" in history ? history.conversation : undefined;
}

export function loadAgent(store: Store, runId: string, agentId: string): Agent {
  return agentOf(store, store.agents.byId.one({ runId, agentId }));
}

export function loadAgents(store: Store, runId: string): Agent[] {
  return store.agents.ofRun.all({ runId }).map((row) => agentOf(store, row));
}

export function agentOf({ paths }: Store, { body }: { body: object }): Agent {
  return convertAgent(body as Agent, paths.toAbsolute);
}

export function frameOf({ paths }: Store, { body }: { body: object }): Place {
  return convertPlace(body as Place, paths.toAbsolute);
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
