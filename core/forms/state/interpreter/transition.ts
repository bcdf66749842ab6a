// Where each tag takes an agent. Pure: the time and the stack's top come in, a Change goes out.

import { resolve } from "node:path";
import type { JsonObject } from "../../../base/json.ts";
import type { History } from "../../../worker/agents/backend.ts";
import { type Agent, enter, isAtScript, type Place, placeAt } from "../agent.ts";
import type { StateEvent } from "../events.ts";
import type { Destination, Move } from "../language/move.ts";
import type { Settings } from "../settings.ts";
import { ASK_ADVICE, openAsk } from "./ask.ts";
import type { Change, Effect, Situation } from "./change.ts";
import { forkWorkers } from "./fork.ts";
import { beginRest, wake } from "./rest.ts";
import { taskFolderOf } from "./task_folder.ts";

const MAX_DEPTH = 4;

type MoveOf<Kind> = Move & { kind: Kind };

export function transition(agent: Agent, move: Move, situation: Situation): Change {
  switch (move.kind) {
    case "goto":
      return go(agent, "goto", move.to, situation, {});
    case "reset":
      return reset(agent, move, situation);
    case "call":
    case "function":
      return call(agent, move, situation);
    case "fork":
      return fork(agent, move, situation);
    case "result":
      return result(agent, move.payload, situation.topFrame(agent.id));
    case "ask":
      return after(moved(agent, "ask", move.ask.next), openAsk(agent, move.ask, situation));
    case "rest":
      return after(
        moved(agent, move.rest.kind, move.rest.next),
        beginRest(agent, move.rest, situation),
      );
  }
}

/** Why the agent cannot make the move, if it cannot. It then pauses. */
export function refusalOf(agent: Agent, move: Move, settings: Settings): string | undefined {
  if (move.kind === "ask" && settings.onAsk === "reject") {
    return `it asks a question, and nobody can answer. ${ASK_ADVICE}`;
  }
  if (move.kind === "rest" && move.rest.kind === "wait" && !settings.isServed) {
    return `it waits for the event "${move.rest.event}", which only a daemon can receive. ` +
      "Run it under ray serve";
  }
  const nests = (move.kind === "call" || move.kind === "function") && move.to.scope !== undefined;
  if (!nests || agent.place.depth < MAX_DEPTH) return undefined;
  return `<${tagOf(move.kind, move.to)}> would nest workflows more than ${MAX_DEPTH} deep. ` +
    "Use <reset-workflow>, which does not nest, or fewer levels";
}

function after(first: StateEvent, change: Change): Change {
  return { ...change, events: [first, ...change.events] };
}

function reset(agent: Agent, move: MoveOf<"reset">, situation: Situation): Change {
  const { to, cd, newTask } = move;
  const tasks = agent.counts.tasks + (newTask ? 1 : 0);
  const leavesWorkflow = to.scope !== undefined;
  const place = {
    history: { kind: "fresh" },
    cwd: resolve(agent.place.cwd, cd ?? "."),
    ...newTask && { taskFolder: taskFolderOf(situation, `${agent.id}_task${tasks}`) },
    ...leavesWorkflow && { depth: 0 },
  } as const;
  const counted = { ...agent, counts: { ...agent.counts, tasks } };
  return go(
    counted,
    tagOf("reset", to),
    to,
    situation,
    place,
    leavesWorkflow ? [{ kind: "clear_stack" }] : [],
  );
}

function call(
  agent: Agent,
  { kind, to, returnState, cd }: MoveOf<"call" | "function">,
  situation: Situation,
): Change {
  const depth = agent.place.depth + (to.scope === undefined ? 0 : 1);
  const history: History = kind === "call" ? branchOf(agent.place.history) : { kind: "fresh" };
  const place = { history, depth, cwd: resolve(agent.place.cwd, cd ?? ".") };
  const frame = { ...agent.place, state: returnState };
  return go(agent, tagOf(kind, to), to, situation, place, [{ kind: "push", frame }]);
}

function branchOf(history: History): History {
  return history.kind === "continue" ? { ...history, kind: "branch" } : history;
}

function fork(agent: Agent, move: MoveOf<"fork">, situation: Situation): Change {
  const { parent, workers } = forkWorkers(agent, move.workers, situation);
  const entersWorkflow = move.workers.some(({ to }) => to.scope !== undefined);
  const tag = move.multi ? "multi-fork" : entersWorkflow ? "fork-workflow" : "fork";
  const metadata = move.multi
    ? { fork_count: workers.length }
    : { spawned_agent_id: workers[0]?.id };
  const spawned = workers.map((worker): StateEvent => ({
    kind: "agent_spawned",
    parent_agent_id: agent.id,
    new_agent_id: worker.id,
    initial_state: worker.place.state,
    from_state: agent.place.state,
  }));
  const { state, input } = move.next;
  const onward = move.joins
    ? beginRest(parent, { kind: "join", next: state }, situation)
    : wake(parent, state, input);
  const spawns = workers.map((worker): Effect => ({ kind: "spawn", worker }));
  return {
    agent: onward.agent,
    events: [moved(agent, tag, state, metadata), ...spawned, ...onward.events],
    // A join must find its workers there.
    effects: move.joins ? [...spawns, ...onward.effects] : [...onward.effects, ...spawns],
  };
}

function result(agent: Agent, payload: string, frame: Place | undefined): Change {
  const event = moved(agent, "result", frame?.state ?? "", { result_payload: payload });
  if (frame) {
    return {
      agent: enter(agent, frame, { input: payload }),
      events: [event],
      effects: [{ kind: "pop" }, { kind: "queue" }],
    };
  }
  return {
    agent: { ...agent, status: "ended", given: {}, result: payload },
    events: [event, { kind: "agent_terminated", agent_id: agent.id, result_payload: payload }],
    effects: [{ kind: "try_join" }],
  };
}

function go(
  agent: Agent,
  tag: string,
  to: Destination,
  { settings }: Situation,
  changed: Partial<Place>,
  effects: Effect[] = [],
): Change {
  const place = { ...agent.place, ...changed, ...placeAt(to, agent.place, settings.origin) };
  return {
    agent: enter(agent, place, { input: to.input }),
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
    from_state: agent.place.state,
    to_state: toState,
    transition_type: tag,
    metadata: { state_type: isAtScript(agent) ? "script" : "markdown", ...metadata },
  };
}
