import { BoundedCache } from "../../base/bounded_cache.ts";
import { sha256 } from "../../base/ids.ts";
import { MiB } from "../../base/limits.ts";
import { DEFAULT_BACKEND } from "../../worker/agents/registry.ts";
import type { Store } from "../../store/store.ts";
import {
  type Scope,
  type State,
  stateOf,
  type StateOptions,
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

/** Agents enter scopes at the same time, so what another has pinned meanwhile stands. */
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
  place: { scope: string; state: string },
): State | undefined {
  const scope = pinnedScope(store, runId, place.scope);
  const [name = ""] = scope ? statesCalled(scope, place.state) : [];
  return scope && stateOf(scope, name);
}

export function optionsAt(
  store: Store,
  runId: string,
  place: { scope: string; state: string },
): StateOptions {
  return stateAt(store, runId, place) ?? {};
}

export function backendAt(store: Store, runId: string, place: { scope: string }): string {
  return pinnedScope(store, runId, place.scope)?.manifest.backend?.name ?? DEFAULT_BACKEND;
}

export function pinnedScopes(store: Store, runId: string): Scope[] {
  return store.pins.ofRun.all({ runId }).map(({ hash }) => scopeByHash(store, hash));
}

function scopeByHash(store: Store, hash: string): Scope {
  return parsed.get(hash + store.paths.projectDir, (weigh) => {
    const { body } = store.pins.scope.one({ hash });
    weigh(body.length);
    return convertScope(JSON.parse(body) as Scope, store.paths.toAbsolute);
  });
}
