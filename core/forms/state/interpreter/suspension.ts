// A suspended agent has no process: it waits for its children, for a time, or for an event.

import { rfc3339 } from "../../../base/clock.ts";
import { decimalDigits } from "../../../base/ids.ts";
import { MAX_BODY_BYTES, MiB } from "../../../base/limits.ts";
import { pickChoice } from "../../../engine/asks/choices.ts";
import { askFolderOf } from "../../../engine/asks/folder.ts";
import { type Agent, type AgentAsk, enter } from "../agent.ts";
import type { Ask, Suspension } from "../language/move.ts";
import { type Change, type DecisionContext, fatal } from "./change.ts";

export const ASK_ADVICE = "Run it with --on-ask=pause, on a terminal, or under ray serve";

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
export function joined(
  agent: Agent,
  next: string,
  children: Agent[],
  branchOf: (child: Agent) => string | undefined,
): Change {
  const input = JSON.stringify(
    children.map((child) => ({
      agent_id: child.id,
      result: child.result,
      branch: branchOf(child),
    })),
  );
  if (input.length > MAX_BODY_BYTES) {
    return fatal(
      agent,
      "join_too_large",
      `its child agents' results pass ${MAX_BODY_BYTES / MiB} MiB. Have them return paths of files`,
    );
  }
  return wake(
    { ...agent, counts: { ...agent.counts, joins: agent.counts.joins + 1 } },
    next,
    input,
  );
}

export function newAskId(
  agent: Agent,
  { nowMs, random }: Pick<DecisionContext, "nowMs" | "random">,
): string {
  // The id ends in nanoseconds, which the clock does not have.
  return `ask_${agent.id}_${nowMs}${decimalDigits(random, 6)}`;
}

/** An ask whose files are staged, or that is put for a second time, has its id already. */
export function openAsk(
  agent: Agent,
  asked: Ask & Partial<AgentAsk>,
  context: DecisionContext,
): Change {
  const { settings, nowMs } = context;
  const askId = asked.id ?? newAskId(agent, context);
  const ask = { ...asked, id: askId, folder: askFolderOf(agent.location.taskFolder, askId) };
  // With --on-ask=pause the process exits, so nothing could fire the timeout.
  const timeout = settings.onAsk === "wait" ? ask.timeout : undefined;
  return {
    agent: { ...agent, status: "asking", ask },
    events: [{
      kind: "agent_ask_started",
      agent_id: agent.id,
      ask_id: askId,
      prompt: ask.question,
      next_state: ask.next,
      timeout: ask.timeout?.text ?? "",
      choices: ask.choices?.map(({ label }) => label) ?? [],
    }],
    effects: [{ kind: "open_ask", ask, expiresMs: timeout && nowMs + timeout.durationMs }],
  };
}

export function askAnswered(
  agent: Agent,
  ask: AgentAsk,
  answer: string,
  answeredBy?: string,
): Change {
  const { next = ask.next, comment = answer } = pickChoice(ask.choices ?? [], answer) ?? {};
  return leaveAsk(agent, ask.id, next, { input: comment, askId: ask.id, answeredBy });
}

export function askTimedOut(agent: Agent, ask: AgentAsk): Change {
  if (ask.timeoutNext !== undefined) return leaveAsk(agent, ask.id, ask.timeoutNext, { input: "" });
  const cause = `its ask timed out: nobody answered within ${ask.timeout?.text}. ` +
    "Give the <ask> a timeout_next state to go on without an answer";
  return fatal(agent, "ask_timeout", cause);
}

function leaveAsk(agent: Agent, askId: string, state: string, inputs: Agent["inputs"]): Change {
  return {
    agent: enter(agent, { ...agent.location, state }, inputs),
    events: [{ kind: "agent_ask_resumed", agent_id: agent.id, ask_id: askId }],
    effects: [{ kind: "queue" }],
  };
}
