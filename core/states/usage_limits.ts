// A usage limit is an account's, so what one turn has met the others need not try.

import type { Store } from "../store/store.ts";
import type { Settings } from "./settings.ts";

/** The daemon's runs share one login. Each command line has an environment, so a login, of its own. */
function prefixOf(runId: string, { isServed }: Settings): string {
  return `usage_limit/${isServed ? "" : runId}/`;
}

export function noteUsageLimit(
  store: Store,
  runId: string,
  settings: Settings,
  backend: string,
  resetsAtMs: number,
): void {
  store.marks.set.run({ name: prefixOf(runId, settings) + backend, value: resetsAtMs });
}

/** When the backend's last known limit resets, or did. */
export function usageLimitOf(
  store: Store,
  runId: string,
  settings: Settings,
  backend: string,
): number | undefined {
  return store.marks.byName.get({ name: prefixOf(runId, settings) + backend })?.value;
}

export function forgetUsageLimits(store: Store, runId: string, settings: Settings): void {
  store.marks.deleteByPrefix.run({ prefix: prefixOf(runId, settings) });
}
