// A retry that does not run a stopped state again: its agent goes to another state, or the state
// is recorded as having given a result.

import type { WaysOn } from "../../../../protocol/replies/console.ts";
import { explain, RaylineError } from "../../../base/errors.ts";
import { textOf } from "../../../base/json.ts";
import { completeAttempt, mayRepeat, queueAttempt, skipStep } from "../../../engine/attempts.ts";
import { type Bypass, pickStoppedStep } from "../../../engine/bypass.ts";
import type { Tx } from "../../../engine/engine.ts";
import type { Store } from "../../../store/store.ts";
import { adoptConversation, type Agent, currentKeyOf, isAtScript, stepOf } from "../agent.ts";
import { filesNamedBy, hasResult, outlineOf } from "../analysis/outline.ts";
import { pinnedScope, stateAt } from "../pins.ts";
import { resolveState } from "../scopes/scope.ts";
import { contextOf } from "./apply.ts";
import type { Change } from "./change.ts";
import { transition } from "./transition.ts";

/** With no step named, it is the paused agent, or else the one that failed the run. */
export function agentToBypass(stopped: Agent[], bypass: Bypass, failedStepKey?: string): Agent {
  const likely = [
    stopped.filter(({ status }) => status === "paused"),
    stopped.filter((agent) => currentKeyOf(agent) === failedStepKey),
    stopped.filter(({ status }) => status !== "joining"),
  ].map((agents) => agents.map(currentKeyOf));
  const stepKey = pickStoppedStep(bypass, stopped.map(currentKeyOf), likely);
  return stopped.find((agent) => currentKeyOf(agent) === stepKey)!;
}

/** `next_states` are those that the agent's state names in its tags. */
export function waysOnFrom(store: Store, runId: string, agent: Agent): WaysOn {
  const { scope, state } = agent.location;
  const outline = outlineOf(pinnedScope(store, runId, scope)!, "unix");
  const { transitions = [] } = outline.states.get(state) ?? {};
  const named = transitions.flatMap(filesNamedBy);
  const next = [...new Set(named)].filter((name) => name !== state);
  return {
    next_states: next,
    other_states: [...outline.states.keys()].filter((name) =>
      name !== state && !next.includes(name)
    ),
    // A state that shows no tag at all may give any.
    takes_output: isAtState(agent) && (hasResult(outline, state) || transitions.length === 0),
  };
}

export function bypassed(
  tx: Tx,
  runId: string,
  agent: Agent,
  bypass: Bypass,
  isForced: boolean,
): Change {
  const { store } = tx;
  const step = {
    ...stepOf(runId, agent),
    kind: isAtScript(agent) ? "task" : "agent",
    effect: stateAt(store, runId, agent.location)?.effect,
    input: agent.inputs.input,
  } as const;
  const onward = { ...adoptConversation(agent), error: undefined };

  if (bypass.kind === "output") {
    if (!waysOnFrom(store, runId, agent).takes_output) throw givesNoResult(step.stepKey);
    const payload = textOf(bypass.output);
    completeAttempt(tx, store.attempts.byId.one({ id: queueAttempt(tx, step) }), {
      output: payload,
    });
    return transition(onward, { kind: "result", payload }, contextOf(tx, runId));
  }

  const state = targetOf(store, runId, agent, bypass.state);
  if (isAtState(agent)) {
    if (state === agent.location.state && !isForced) {
      mayRepeat(store.attempts.latestOfStep.get(step), { unknownOutcome: "refuse" });
    }
    skipStep(tx, step);
  }
  const to = { state, input: bypass.input };
  return transition(onward, { kind: "goto", to }, contextOf(tx, runId));
}

/** One that asks or waits has finished its state. */
function isAtState({ ask, suspension }: Agent): boolean {
  return !ask && !suspension;
}

function targetOf(store: Store, runId: string, { location }: Agent, name: string): string {
  try {
    return resolveState(pinnedScope(store, runId, location.scope)!, name);
  } catch (error) {
    const details = { field: "goto" };
    throw new RaylineError({ code: "bad_request", message: explain(error), details });
  }
}

function givesNoResult(stepKey: string): RaylineError {
  return new RaylineError({
    code: "bad_request",
    message: `${stepKey} gives no <result>, so an output does not say where the run goes on`,
    hint: "Name the next state with --goto STATE",
    details: { field: "output" },
  });
}
