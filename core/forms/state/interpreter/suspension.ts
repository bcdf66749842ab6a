// An agent at rest holds only rows: it waits for its children, for a time, or for an event.

import { rfc3339 } from "../../../base/clock.ts";
import { MAX_BODY_BYTES, MiB } from "../../../base/limits.ts";
import { type Agent, enter } from "../agent.ts";
import type { Suspension } from "../language/move.ts";
import { type Change, type DecisionContext, fatal } from "./change.ts";

/** Also for a resume, which keeps a sleep's deadline. */
export function suspend(agent: Agent, suspension: Suspension, { nowMs }: DecisionContext): Change {
  const resting = {
    kind: "agent_resting",
    agent_id: agent.id,
    rest: suspension.kind,
    next_state: suspension.next,
  } as const;
  if (suspension.kind === "join") {
    return {
      agent: { ...agent, status: "joining", suspension },
      events: [{ ...resting, until: "" }],
      effects: [{ kind: "try_join" }],
    };
  }
  if (suspension.kind === "sleep") {
    const dueMs = suspension.dueMs ?? nowMs + (suspension.durationMs ?? 0);
    return {
      agent: { ...agent, status: "waiting", suspension: { ...suspension, dueMs } },
      events: [{ ...resting, until: rfc3339(dueMs) }],
      effects: [{ kind: "sleep", dueMs }],
    };
  }
  const expiresMs = suspension.timeout && nowMs + suspension.timeout.durationMs;
  return {
    agent: { ...agent, status: "waiting", suspension },
    events: [{ ...resting, until: rfc3339(expiresMs) ?? "" }],
    effects: [{ kind: "await_event", event: suspension.event, key: suspension.key, expiresMs }],
  };
}

export function wake(agent: Agent, state: string, input: string | undefined): Change {
  return {
    agent: enter(agent, { ...agent.location, state }, { input }),
    events: [],
    effects: [{ kind: "queue" }],
  };
}

export function waitTimedOut(
  agent: Agent,
  { event, timeout, timeoutNext }: Suspension & { kind: "wait" },
): Change {
  if (timeoutNext !== undefined) return wake(agent, timeoutNext, "");
  const cause =
    `its wait timed out: no "${event}" came within ${timeout?.text}. Give the <wait> a timeout_next state to go on without one`;
  return fatal(agent, "wait_timeout", cause);
}

/** `children` are in the order of their forks, and have all ended. */
export function joined(agent: Agent, next: string, children: Agent[]): Change {
  const input = JSON.stringify(children.map(({ id, result }) => ({ agent_id: id, result })));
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
