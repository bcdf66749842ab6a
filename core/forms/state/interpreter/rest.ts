// An agent at rest holds only rows: it waits for its workers, for a time, or for an event.

import { rfc3339 } from "../../../base/clock.ts";
import { MAX_BODY_BYTES, MiB } from "../../../base/limits.ts";
import { type Agent, enter } from "../agent.ts";
import type { Rest } from "../language/move.ts";
import { type Change, fatal, type Situation } from "./change.ts";

/** Also for a resume, which keeps a sleep's deadline. */
export function beginRest(agent: Agent, rest: Rest, { nowMs }: Situation): Change {
  const resting = {
    kind: "agent_resting",
    agent_id: agent.id,
    rest: rest.kind,
    next_state: rest.next,
  } as const;
  if (rest.kind === "join") {
    return {
      agent: { ...agent, status: "joining", rest },
      events: [{ ...resting, until: "" }],
      effects: [{ kind: "try_join" }],
    };
  }
  if (rest.kind === "sleep") {
    const dueMs = rest.dueMs ?? nowMs + (rest.durationMs ?? 0);
    return {
      agent: { ...agent, status: "waiting", rest: { ...rest, dueMs } },
      events: [{ ...resting, until: rfc3339(dueMs) }],
      effects: [{ kind: "sleep", dueMs }],
    };
  }
  const expiresMs = rest.timeout && nowMs + rest.timeout.durationMs;
  return {
    agent: { ...agent, status: "waiting", rest },
    events: [{ ...resting, until: rfc3339(expiresMs) ?? "" }],
    effects: [{ kind: "await_event", event: rest.event, key: rest.key, expiresMs }],
  };
}

export function wake(agent: Agent, state: string, input: string | undefined): Change {
  return {
    agent: enter(agent, { ...agent.place, state }, { input }),
    events: [],
    effects: [{ kind: "queue" }],
  };
}

export function waitTimedOut(
  agent: Agent,
  { event, timeout, timeoutNext }: Rest & { kind: "wait" },
): Change {
  if (timeoutNext !== undefined) return wake(agent, timeoutNext, "");
  const cause =
    `its wait timed out: no "${event}" came within ${timeout?.text}. Give the <wait> a timeout_next state to go on without one`;
  return fatal(agent, "wait_timeout", cause);
}

/** `workers` are in the order of their forks, and have all ended. */
export function joined(agent: Agent, next: string, workers: Agent[]): Change {
  const input = JSON.stringify(workers.map(({ id, result }) => ({ agent_id: id, result })));
  if (input.length > MAX_BODY_BYTES) {
    return fatal(
      agent,
      "join_too_large",
      `its workers' results pass ${MAX_BODY_BYTES / MiB} MiB. Have them return paths of files`,
    );
  }
  return wake(
    { ...agent, counts: { ...agent.counts, joins: agent.counts.joins + 1 } },
    next,
    input,
  );
}
