import { BoundedCache } from "../../base/bounded_cache.ts";
import { explain } from "../../base/errors.ts";
import { sha256 } from "../../base/ids.ts";
import { MiB } from "../../base/limits.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Reload } from "../../engine/form.ts";
import type { Store } from "../../store/store.ts";
import { type Location, movableAgents } from "./agent.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import { badWorkflow } from "./scopes/problems.ts";
import {
  resolveState,
  Scope,
  type State,
  stateNames,
  stateOf,
  statesCalled,
} from "./scopes/scope.ts";
import { convertScope } from "./stored_paths.ts";

const MAX_CACHED_CHARS = 16 * MiB;

// In one project a hash always names the same scope, so every store may share this and it is never stale.
const parsed = new BoundedCache<Scope>(MAX_CACHED_CHARS);

/** From now on the run reads this scope from the store, whatever becomes of its files. */
export function pinScope(store: Store, runId: string, scope: Scope): void {
  const stored = convertScope(scope, store.paths.toStored);
  const body = JSON.stringify(stored);
  const hash = sha256(body);
  const key = { runId, location: stored.location };
  store.pins.delete.run(key);
  store.pins.saveScope.run({ hash, body });
  store.pins.insert.run({ ...key, hash });
}

/** Another agent may have pinned the same scope meanwhile. Its states are kept. */
export function pinEntered(store: Store, runId: string, scope: Scope): void {
  const pinned = pinnedScope(store, runId, scope.location);
  pinScope(
    store,
    runId,
    pinned ? { ...pinned, states: { ...scope.states, ...pinned.states } } : scope,
  );
}

export function pinnedScope(store: Store, runId: string, location: string): Scope | undefined {
  const pin = store.pins.byLocation.get({ runId, location: store.paths.toStored(location) });
  return pin && scopeByHash(store, pin.hash);
}

export function stateAt(
  store: Store,
  runId: string,
  location: { scope: string; state: string },
): State | undefined {
  return stateIn(pinnedScope(store, runId, location.scope), location.state);
}

export function stateIn(scope: Scope | undefined, state: string): State | undefined {
  const [name = ""] = scope ? statesCalled(scope, state) : [];
  return scope && stateOf(scope, name);
}

export function pinnedScopes(store: Store, runId: string): Scope[] {
  return store.pins.ofRun.all({ runId }).map(({ hash }) => scopeByHash(store, hash));
}

function scopeByHash(store: Store, hash: string): Scope {
  return parsed.get(hash + store.paths.projectDir, (weigh) => {
    const { body } = store.pins.scope.one({ hash });
    weigh(body.length);
    const stored: Scope = JSON.parse(body);
    // The parsed copy is not used, since it orders keys anew and a reload compares states as text.
    Scope.parse(stored);
    return convertScope(stored, store.paths.toAbsolute);
  });
}

/** Reads the run's workflows as they are now, so that a resume picks up a person's fix. */
export async function reloadScopes(
  store: Store,
  runId: string,
  source: ScopeSource,
  /** The workflows that must still load, and the states that must still be in them. */
  locations: { scope: string; state?: string }[] = liveLocations(store, runId),
): Promise<Reload & { scopes: Scope[] }> {
  const scopes: Scope[] = [];
  const save = (tx: Tx) => scopes.forEach((scope) => pinScope(tx.store, runId, scope));
  const reload: Reload = { changed: [], warnings: [], save };
  for (const pinned of pinnedScopes(store, runId)) {
    const here = locations.filter((location) => location.scope === pinned.location);
    const scope = await loadScope(pinned.location, source, pinned).catch((error: unknown) => {
      if (here.length > 0) throw error;
      // The run may never go back there, so this must not keep it from going on.
      reload.warnings.push(`Keeping the run's copy of ${pinned.location}: ${explain(error)}`);
      return pinned;
    });
    for (const { state } of here) if (state !== undefined) checkStillThere(scope, state);
    scopes.push(scope);
    reload.changed.push(...changedStates(pinned, scope));
  }
  return { ...reload, scopes };
}

function liveLocations(store: Store, runId: string): Location[] {
  return movableAgents(store, runId).map(({ location }) => location);
}

/** For a caller that checks the states itself, or does not need them. */
export function liveScopes(store: Store, runId: string): { scope: string }[] {
  return liveLocations(store, runId).map(({ scope }) => ({ scope }));
}

function checkStillThere(scope: Scope, state: string): void {
  try {
    resolveState(scope, state);
  } catch (error) {
    throw badWorkflow(
      `The run would go on at ${state}, which is gone: ${explain(error)}`,
      "Put the state back, then try again",
    );
  }
}

function changedStates(before: Scope, after: Scope): string[] {
  // A line that is added to a YAML scope moves every state below it, and changes none of them.
  const content = (scope: Scope, name: string) =>
    JSON.stringify(
      stateOf(scope, name),
      (key, value: unknown) => /line$/i.test(key) ? undefined : value,
    );
  const names = new Set([...stateNames(before), ...stateNames(after)]);
  return [...names].filter((name) => content(before, name) !== content(after, name));
}
