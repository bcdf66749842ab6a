// The secrets in the environment of a run's steps, which its traces and notifications must mask.
// Only the worker knows them, and it sends their fingerprints before a step starts.

import { type Fingerprint, KnownSecrets } from "../base/secrets/known_secrets.ts";
import type { Store } from "../store/store.ts";

export function secretsOfRun(store: Store, runId: string): KnownSecrets {
  const stored = store.runValues.byName.get({ runId, name: "secrets" })?.value;
  return new KnownSecrets(stored as Fingerprint[] | undefined);
}

export function hasNewSecrets(store: Store, runId: string, sent: Fingerprint[]): boolean {
  const known = secretsOfRun(store, runId);
  const { count } = known;
  known.addAll(sent);
  return known.count > count;
}

export function addSecrets(store: Store, runId: string, sent: Fingerprint[]): void {
  const known = secretsOfRun(store, runId);
  known.addAll(sent);
  store.runValues.set.run({ runId, name: "secrets", value: known.toStored() });
}
