// A usage limit holds an account, or one of its models, so what one turn has met the others that it
// holds need not try. It may be lifted early, so no hold lasts much more than an hour.

import type { Tx } from "../../engine/engine.ts";
import { backendNamed } from "../../worker/agents/registry.ts";
import type { Store } from "../../store/store.ts";
import { agentIdOf, loadAgent, type Place } from "./agent.ts";
import { backendAt, pinnedScope, stateAt } from "./pins.ts";
import type { Settings } from "./settings.ts";

const MARGIN_MS = 5 * 60_000;
const LONGEST_HOLD_MS = 3_600_000 + MARGIN_MS;
const HOLD_WITHOUT_RESET_MS = 60_000;

export interface UsageLimit {
  resetsAtMs?: number;
  /** The models that it holds. Unset is all of them. */
  modelKey?: string;
  /** Set when another turn met the limit, and this one did not try. */
  heldUntilMs?: number;
}

/** When a turn tries again that the limit has turned away `waits` times before. */
export function nextTryMs(limit: UsageLimit, waits: number, nowMs: number): number {
  // A reset that is unknown, or has already passed, must not turn into a busy loop.
  const backoffMs = limit.resetsAtMs === undefined
    ? Math.min(HOLD_WITHOUT_RESET_MS * 2 ** waits, LONGEST_HOLD_MS)
    : Math.min(1000 * 2 ** waits, MARGIN_MS);
  return Math.max(limit.heldUntilMs ?? endOfHoldMs(limit, nowMs), nowMs + backoffMs);
}

function endOfHoldMs({ resetsAtMs }: UsageLimit, nowMs: number): number {
  if (resetsAtMs === undefined) return nowMs + HOLD_WITHOUT_RESET_MS;
  return Math.min(resetsAtMs + MARGIN_MS, nowMs + LONGEST_HOLD_MS);
}

export function noteUsageLimit(
  { store, nowMs }: Tx,
  runId: string,
  settings: Settings,
  place: Place,
  limit: UsageLimit,
): void {
  const name = markName(runId, settings, backendAt(store, runId, place), limit.modelKey);
  store.marks.set.run({ name: `${name}/until`, value: endOfHoldMs(limit, nowMs) });
  store.marks.set.run({ name: `${name}/resets`, value: limit.resetsAtMs ?? 0 });
}

/** The limit that holds the model of the prompt at `place` now. */
export function usageLimitAt(
  { store, nowMs }: Tx,
  runId: string,
  settings: Settings,
  place: Place,
): UsageLimit | undefined {
  const backend = backendAt(store, runId, place);
  const options = pinnedScope(store, runId, place.scope)?.manifest.backend?.options ?? {};
  const state = stateAt(store, runId, place);
  const model = (state?.type === "prompt" ? state.model : undefined) ?? settings.model;
  const ownKey = backendNamed(backend).modelKey({ model, options });
  for (const modelKey of [ownKey, undefined]) {
    const name = markName(runId, settings, backend, modelKey);
    const heldUntilMs = store.marks.byName.get({ name: `${name}/until` })?.value ?? 0;
    if (heldUntilMs <= nowMs) continue;
    const resetsAtMs = store.marks.byName.get({ name: `${name}/resets` })?.value || undefined;
    return { resetsAtMs, modelKey, heldUntilMs };
  }
}

export function forgetUsageLimits(store: Store, runId: string, settings: Settings): void {
  store.marks.deleteByPrefix.run({ prefix: prefixOf(runId, settings) });
}

/** The ids of the run's agents that sleep on a usage limit, and not on a `<sleep>` of their own. */
export function usageLimitSleepers(store: Store, runId: string): string[] {
  return store.timers.ofRun.all({ runId }).filter(({ kind }) => kind === "sleep")
    .map(({ stepKey }) => agentIdOf(stepKey))
    .filter((id) => !loadAgent(store, runId, id).rest);
}

/** The daemon's runs share one login. Each command line has an environment, so a login, of its own. */
function prefixOf(runId: string, { isServed }: Settings): string {
  return `usage_limit/${isServed ? "" : runId}/`;
}

function markName(runId: string, settings: Settings, backend: string, modelKey = ""): string {
  return `${prefixOf(runId, settings)}${backend}/${modelKey}`;
}
