// What becomes of an agent whose attempt gave no move: a reminder, a retry, a pause or the end.

import { rfc3339 } from "../../../base/clock.ts";
import { retryDelayMs } from "../../../engine/retry.ts";
import { type Agent, isAtScript, type Progress } from "../agent.ts";
import type { PauseReason, StateEvent } from "../events.ts";
import type { StateOptions } from "../scopes/scope.ts";
import { nextTryMs, type UsageLimit } from "../usage_limits.ts";
import { type Change, type Effect, errorEvent, fatal, pause, type Situation } from "./change.ts";
import { inDoubt, reachOf } from "./doubt.ts";

const RETRY_DELAYS_MS = [1000, 4000];
const MAX_REMINDERS = 2;

/** `message` names the cause and the fix, but not the state. */
export type Setback =
  & { message: string }
  & (
    /** Only one with a `reason` is worth another attempt. */
    | { kind: "script_failed"; reason?: "exit" | "signal" | "timeout" }
    | { kind: "bad_output"; mayRemind: boolean }
    | { kind: "turn_failed"; reason: PauseReason }
    | { kind: "blocked"; reason: PauseReason }
    | ({ kind: "usage_limit" } & UsageLimit)
    | { kind: "cut_short" }
    | { kind: "interrupted" }
  );

export function recoverFrom(
  before: Agent,
  setback: Setback,
  spentUsd: number,
  situation: Situation,
): Change {
  const { message } = setback;
  const reach = before.mayHaveActed ? reachOf(before, setback, spentUsd) : "nothing";
  if (reach === "cut_off") return inDoubt(before, message);
  const agent = { ...before, mayHaveActed: reach === "acted" };
  switch (setback.kind) {
    case "script_failed":
      return (setback.reason && retry(agent, setback.kind, message, situation)) ??
        fatal(agent, setback.kind, message);
    case "bad_output":
      return remind(agent, message, setback.mayRemind);
    case "turn_failed": {
      const count = (agent.progress?.failures ?? 0) + 1;
      const why = count > 1 ? `failed ${count} times in a row: ${message}` : message;
      return retry(agent, setback.reason, message, situation) ?? pause(agent, setback.reason, why);
    }
    case "blocked":
      return pause(agent, setback.reason, message);
    case "usage_limit":
      return waitForReset(
        spentUsd > 0 ? cutShortByLimit(agent) : agent,
        setback,
        message,
        situation,
      );
    case "cut_short":
      return again(agent, { cutShort: true, limitWaits: 0 }, []);
    case "interrupted":
      return again(agent, {}, []);
  }
}

/** The waits between a state's attempts. With no policy, only a prompt that may repeat has any. */
function retryDelays(
  agent: Agent,
  { retry, effect }: StateOptions,
): { count: number; before(retry: number): number } {
  if (retry) return { count: retry.max_attempts - 1, before: (nth) => retryDelayMs(retry, nth) };
  const usual = isAtScript(agent) || effect === "at_most_once" ? [] : RETRY_DELAYS_MS;
  return { count: usual.length, before: (nth) => usual[nth - 1] ?? 0 };
}

/** How many more failures in a row the agent's state survives, and one. */
export function attemptsLeft(agent: Agent, situation: Situation): number {
  return retryDelays(agent, situation.options()).count + 1 - (agent.progress?.failures ?? 0);
}

function remind(agent: Agent, problem: string, mayRemind: boolean): Change {
  const count = (agent.progress?.reminder?.count ?? 0) + 1;
  if (!mayRemind || count > MAX_REMINDERS) {
    const cause = mayRemind ? `still no valid tag after ${MAX_REMINDERS} reminders: ` : "";
    return fatal({ ...agent, progress: undefined }, "bad_output", cause + problem);
  }
  const event = errorEvent(agent, "bad_output", problem, { count, max: MAX_REMINDERS });
  return again(
    agent,
    { reminder: { count, problem }, failures: 0, limitWaits: 0, cutShort: false },
    [event],
  );
}

/** Unset once the attempts are spent. */
function retry(
  agent: Agent,
  type: string,
  message: string,
  situation: Situation,
): Change | undefined {
  const delays = retryDelays(agent, situation.options());
  const count = (agent.progress?.failures ?? 0) + 1;
  if (count > delays.count) return undefined;
  const event = errorEvent(agent, type, message, { count, max: delays.count });
  return again(agent, { failures: count }, [event], {
    kind: "set_timer",
    timer: "retry",
    dueMs: situation.nowMs + delays.before(count),
  });
}

/** The turn got through before it met this limit, so it has work to go on with. */
function cutShortByLimit(agent: Agent): Agent {
  return { ...agent, progress: { ...agent.progress, cutShort: true, limitWaits: 0 } };
}

function waitForReset(
  agent: Agent,
  limit: UsageLimit,
  message: string,
  { run, settings, nowMs }: Situation,
): Change {
  const resetTime = rfc3339(limit.resetsAtMs);
  if (!settings.waitForUsageLimit) {
    const when = resetTime ? `after ${resetTime}` : "later";
    return pause(agent, "usage limit", `usage limit: ${message}. Resume ${when}`);
  }
  const limitWaits = agent.progress?.limitWaits ?? 0;
  const dueMs = nextTryMs(limit, limitWaits, nowMs);
  const event: StateEvent = {
    kind: "workflow_waiting",
    workflow_id: run.id,
    total_cost_usd: run.costUsd,
    paused_agent_count: 1,
    reset_time: resetTime,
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
