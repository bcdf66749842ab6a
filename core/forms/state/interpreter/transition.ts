// Where each tag takes an agent. Pure: the time and the stack's top come in, a Change goes out.

import { resolve } from "node:path";
import type { StateEvent } from "../../../../protocol/state_events.ts";
import type { JsonObject } from "../../../base/json.ts";
import type { History } from "../../../worker/agents/backend.ts";
import { type Agent, enter, isAtScript, type Location, locationAt, newAgent } from "../agent.ts";
import type { Destination, Fork, Move } from "../language/move.ts";
import type { Settings } from "../settings.ts";
import { inWorkspace, ownerOf, workDirOf } from "../workspace.ts";
import { type Change, type DecisionContext, type Effect, taskFolderOf } from "./change.ts";
import { ASK_ADVICE, openAsk, suspend, wake } from "./suspension.ts";

const MAX_DEPTH = 4;
const ABBREVIATION_LETTERS = 6;

type MoveOf<Kind> = Move & { kind: Kind };

export function transition(agent: Agent, move: Move, context: DecisionContext): Change {
  switch (move.kind) {
    case "goto":
      return go(agent, "goto", move.to, context, {});
    case "reset":
      return reset(agent, move, context);
    case "call":
    case "function":
      return call(agent, move, context);
    case "fork":
      return fork(agent, move, context);
    case "result":
      return result(agent, move.payload, context.topFrame(agent.id));
    case "ask":
      return after(moved(agent, "ask", move.ask.next), openAsk(agent, move.ask, context));
    case "suspension":
      return after(
        moved(agent, move.suspension.kind, move.suspension.next),
        suspend(agent, move.suspension, context),
      );
  }
}

/** Why the agent cannot make the move, if it cannot. It then pauses. */
export function refusalOf(agent: Agent, move: Move, settings: Settings): string | undefined {
  if (move.kind === "ask" && settings.onAsk === "reject") {
    return `it asks a question, and nobody can answer. ${ASK_ADVICE}`;
  }
  if (move.kind === "suspension" && move.suspension.kind === "wait" && !settings.isServed) {
    return `it waits for the event "${move.suspension.event}", which only a daemon can receive. ` +
      "Run it under ray serve";
  }
  if (
    move.kind === "fork" && !settings.workspace && move.children.some((one) => one.hasOwnWorkspace)
  ) {
    return 'it forks with workspace="own", and the run has no workspace. ' +
      "Put workspace: worktree in the manifest, or start the run with --worktree";
  }
  const nests = (move.kind === "call" || move.kind === "function") && move.to.scope !== undefined;
  if (!nests || agent.location.depth < MAX_DEPTH) return undefined;
  return `<${tagOf(move.kind, move.to)}> would nest workflows more than ${MAX_DEPTH} deep. ` +
    "Use <reset-workflow>, which does not nest, or fewer levels";
}

function after(first: StateEvent, change: Change): Change {
  return { ...change, events: [first, ...change.events] };
}

function reset(agent: Agent, move: MoveOf<"reset">, context: DecisionContext): Change {
  const { to, cd, newTask } = move;
  const tasks = agent.counts.tasks + (newTask ? 1 : 0);
  const leavesWorkflow = to.scope !== undefined;
  const location = {
    history: { kind: "fresh" },
    cwd: resolve(agent.location.cwd, cd ?? "."),
    ...newTask && { taskFolder: taskFolderOf(context, `${agent.id}_task${tasks}`) },
    ...leavesWorkflow && { depth: 0 },
  } as const;
  const counted = { ...agent, counts: { ...agent.counts, tasks } };
  return go(
    counted,
    tagOf("reset", to),
    to,
    context,
    location,
    leavesWorkflow ? [{ kind: "clear_stack" }] : [],
  );
}

function call(
  agent: Agent,
  { kind, to, returnState, cd }: MoveOf<"call" | "function">,
  context: DecisionContext,
): Change {
  const depth = agent.location.depth + (to.scope === undefined ? 0 : 1);
  const history: History = kind === "call" ? branchOf(agent.location.history) : { kind: "fresh" };
  const location = { history, depth, cwd: resolve(agent.location.cwd, cd ?? ".") };
  const frame = { ...agent.location, state: returnState };
  return go(agent, tagOf(kind, to), to, context, location, [{ kind: "push", frame }]);
}

function branchOf(history: History): History {
  return history.kind === "continue" ? { ...history, kind: "branch" } : history;
}

function fork(agent: Agent, move: MoveOf<"fork">, context: DecisionContext): Change {
  const { parent, children } = forkChildren(agent, move.children, context);
  const entersWorkflow = move.children.some(({ to }) => to.scope !== undefined);
  const tag = move.multi ? "multi-fork" : entersWorkflow ? "fork-workflow" : "fork";
  const metadata = move.multi
    ? { fork_count: children.length }
    : { spawned_agent_id: children[0]?.id };
  const spawned = children.map((child): StateEvent => ({
    kind: "agent_spawned",
    parent_agent_id: agent.id,
    new_agent_id: child.id,
    initial_state: child.location.state,
    from_state: agent.location.state,
  }));
  const { state, input } = move.next;
  const onward = move.joins
    ? suspend(parent, { kind: "join", next: state }, context)
    : wake(parent, state, input);
  const spawns = children.map((child): Effect => ({ kind: "spawn", child }));
  return {
    agent: onward.agent,
    events: [moved(agent, tag, state, metadata), ...spawned, ...onward.events],
    // A join must find its children there.
    effects: move.joins ? [...spawns, ...onward.effects] : [...onward.effects, ...spawns],
  };
}

function result(agent: Agent, payload: string, frame: Location | undefined): Change {
  const event = moved(agent, "result", frame?.state ?? "", { result_payload: payload });
  if (frame) {
    return {
      agent: enter(agent, frame, { input: payload }),
      events: [event],
      effects: [{ kind: "pop" }, { kind: "queue" }],
    };
  }
  return {
    agent: { ...agent, status: "ended", inputs: {}, result: payload },
    events: [event, { kind: "agent_terminated", agent_id: agent.id, result_payload: payload }],
    effects: [{ kind: "try_join" }],
  };
}

function go(
  agent: Agent,
  tag: string,
  to: Destination,
  { settings }: DecisionContext,
  changed: Partial<Location>,
  effects: Effect[] = [],
): Change {
  const location = {
    ...agent.location,
    ...changed,
    ...locationAt(to, agent.location, settings.origin),
  };
  return {
    agent: enter(agent, location, { input: to.input }),
    events: [moved(agent, tag, to.state)],
    effects: [...effects, { kind: "queue" }],
  };
}

function tagOf(kind: string, to: Destination): string {
  return to.scope === undefined ? kind : `${kind}-workflow`;
}

function moved(agent: Agent, tag: string, toState: string, metadata?: JsonObject): StateEvent {
  return {
    kind: "transition_occurred",
    agent_id: agent.id,
    from_state: agent.location.state,
    to_state: toState,
    transition_type: tag,
    metadata: { state_type: isAtScript(agent) ? "script" : "markdown", ...metadata },
  };
}

/** The new children, and their parent with its counts of forks moved on. */
function forkChildren(
  agent: Agent,
  forks: Fork[],
  context: DecisionContext,
): { parent: Agent; children: Agent[] } {
  const counts = { ...agent.counts.forks };
  const children = new Map<string, Agent>();
  for (const fork of forks) {
    const short = [...fork.name].slice(0, ABBREVIATION_LETTERS).join("").toLowerCase();
    const counter = fork.to.scope === undefined ? "fork" : `workflow:${short}`;
    let id: string;
    do {
      counts[counter] = (counts[counter] ?? 0) + 1;
      id = `${agent.id}_${short}${counts[counter]}`;
    } while (children.has(id) || context.isAgentIdTaken(id));
    const inputs = { input: fork.to.input, attributes: fork.attributes };
    const forkedBy = { id: agent.id, joins: agent.counts.joins };
    const child = { ...newAgent(id, locationOf(id, fork, agent, context), inputs), forkedBy };
    children.set(
      id,
      inWorkspace(child, agent, fork.hasOwnWorkspace, context.settings, context.run.id),
    );
  }
  return {
    parent: { ...agent, counts: { ...agent.counts, forks: counts } },
    children: [...children.values()],
  };
}

function locationOf(id: string, fork: Fork, agent: Agent, context: DecisionContext): Location {
  const parent = agent.location;
  const { workspace, launchDir } = context.settings;
  const startDir = workspace ? workDirOf(workspace, context.run.id, ownerOf(agent)) : launchDir;
  const entersWorkflow = fork.to.scope !== undefined;
  const usualCwd = entersWorkflow ? parent.cwd : startDir;
  return {
    ...locationAt(fork.to, parent, context.settings.origin),
    history: { kind: "fresh" },
    cwd: fork.cd === undefined ? usualCwd : resolve(parent.cwd, fork.cd),
    taskFolder: fork.inheritTask ? parent.taskFolder : taskFolderOf(context, id),
    depth: entersWorkflow ? parent.depth : 0,
  };
}
