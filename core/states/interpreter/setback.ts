// What becomes of an agent whose attempt gave no move: a reminder, a retry, a pause or the end.

import { rfc3339 } from "../../clock.ts";
import type { Agent, Progress } from "../agent.ts";
import type { PauseReason, StateEvent } from "../events.ts";
import { type Change, type Effect, errorEvent, fatal, pause, type Situation } from "./change.ts";

const RETRY_DELAYS_MS = [1000, 4000];
const MAX_REMINDERS = 2;
const USAGE_LIMIT_MARGIN_MS = 5 * 60_000;

/** `message` names the cause and the fix, but not the state. */
export type Setback =
  & { message: string }
  & (
    | { kind: "script_failed" }
    | { kind: "bad_output"; mayRemind: boolean }
    | { kind: "turn_failed"; reason: PauseReason }
    | { kind: "blocked"; reason: PauseReason }
    | { kind: "usage_limit"; resetsAtMs: number }
    | { kind: "cut_short" }
    | { kind: "interrupted" }
  );

export function recoverFrom(agent: Agent, setback: Setback, situation: Situation): Change {
  switch (setback.kind) {
    case "script_failed":
      return fatal(agent, setback.kind, setback.message);
    case "bad_output":
      return remind(agent, setback.message, setback.mayRemind);
    case "turn_failed":
      return retry(agent, setback.reason, setback.message, situation.nowMs);
    case "blocked":
      return pause(agent, setback.reason, setback.message);
    case "usage_limit":
      return waitForReset(agent, setback.resetsAtMs, setback.message, situation);
    case "cut_short":
      return again(agent, { cutShort: true }, []);
    case "interrupted":
      return again(agent, {}, []);
  }
}

/** How many more failures in a row the agent's state survives. */
export function retriesLeft({ progress }: Agent): number {
  return RETRY_DELAYS_MS.length + 1 - (progress?.failures ?? 0);
}

function remind(agent: Agent, problem: string, mayRemind: boolean): Change {
  const count = (agent.progress?.reminder?.count ?? 0) + 1;
  if (!mayRemind || count > MAX_REMINDERS) {
    const cause = mayRemind ? `still no valid tag after ${MAX_REMINDERS} reminders: ` : "";
    return fatal({ ...agent, progress: undefined }, "bad_output", cause + problem);
  }
  const event = errorEvent(agent, "bad_output", problem, { count, max: MAX_REMINDERS });
  return again(agent, { reminder: { count, problem }, failures: 0, cutShort: false }, [event]);
}

function retry(agent: Agent, reason: PauseReason, message: string, nowMs: number): Change {
  const count = (agent.progress?.failures ?? 0) + 1;
  const delayMs = RETRY_DELAYS_MS[count - 1];
  if (delayMs === undefined) {
    return pause(agent, reason, `failed ${count} times in a row: ${message}`);
  }
  const event = errorEvent(agent, reason, message, { count, max: RETRY_DELAYS_MS.length });
  const timer = { kind: "set_timer", timer: "retry", dueMs: nowMs + delayMs } as const;
  return again(agent, { failures: count }, [event], timer);
}

function waitForReset(
  agent: Agent,
  resetsAtMs: number,
  message: string,
  { run, settings, nowMs }: Situation,
): Change {
  if (!settings.waitForUsageLimit) {
    return pause(
      agent,
      "usage limit",
      `usage limit: ${message}. Resume after ${rfc3339(resetsAtMs)}`,
    );
  }
  const limitWaits = agent.progress?.limitWaits ?? 0;
  // A reset time that has already passed must not turn into a busy loop.
  const leastMs = Math.min(1000 * 2 ** limitWaits, USAGE_LIMIT_MARGIN_MS);
  const dueMs = Math.max(resetsAtMs + USAGE_LIMIT_MARGIN_MS, nowMs + leastMs);
  const event: StateEvent = {
    kind: "workflow_waiting",
    workflow_id: run.id,
    total_cost_usd: run.costUsd,
    paused_agent_count: 1,
    reset_time: rfc3339(resetsAtMs),
    wait_seconds: (dueMs - nowMs) / 1000,
  };
  const timer = { kind: "set_timer", timer: "sleep", dueMs } as const;
  return again(agent, { limitWaits: limitWaits + 1 }, [event], timer);
}

function again(
  agent: Agent,
  progress: Progress,
  events: StateEvent[],
  when: Effect = { kind: "queue" },
): Change {
  return {
    agent: { ...agent, progress: { ...agent.progress, ...progress } },
    events,
    effects: [when],
  };
}
