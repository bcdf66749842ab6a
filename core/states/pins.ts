import { createHash } from "node:crypto";
import { MiB } from "../limits.ts";
import type { Store } from "../store/store.ts";
import type { Scope } from "./scopes/scope.ts";

const MAX_CACHED_CHARS = 16 * MiB;

// A hash always names the same scope, so every store may share this and it is never stale.
const parsed = new Map<string, Scope>();
let cachedChars = 0;

/** From now on the run reads this scope from the store, whatever becomes of its files. */
export function pinScope(store: Store, runId: string, scope: Scope): void {
  const body = JSON.stringify(scope);
  const hash = createHash("sha256").update(body).digest("hex");
  const key = { runId, location: scope.location };
  store.pins.delete.run(key);
  store.pins.saveScope.run({ hash, body });
  store.pins.insert.run({ ...key, hash });
}

export function pinnedScope(store: Store, runId: string, location: string): Scope | undefined {
  const pin = store.pins.byLocation.get({ runId, location });
  return pin && scopeByHash(store, pin.hash);
}

export function pinnedScopes(store: Store, runId: string): Scope[] {
  return store.pins.ofRun.all({ runId }).map(({ hash }) => scopeByHash(store, hash));
}

function scopeByHash(store: Store, hash: string): Scope {
  const known = parsed.get(hash);
  if (known) return known;
  const { body } = store.pins.scope.one({ hash });
  cachedChars += body.length;
  if (cachedChars > MAX_CACHED_CHARS) {
    parsed.clear();
    cachedChars = body.length;
  }
  const scope = JSON.parse(body) as Scope;
  parsed.set(hash, scope);
  return scope;
}
