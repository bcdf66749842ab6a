import { KeyRules, MASKED } from "../base/secrets/key_rules.ts";
import { hideNamedValues } from "../base/secrets/named_values.ts";
import { MASK, withoutSecrets } from "../base/secrets/secret_patterns.ts";
import type { Core } from "../core.ts";
import { secretsOfRun } from "../engine/secrets.ts";
import { describeRun } from "../forms/describe.ts";

const SHORTEST_SECRET_CHARS = 4;
const RULES = new KeyRules([]);

/** Redacts the daemon's keys, the run's environment and likely secrets from text that a run wrote. */
export function redactor(
  { runtime: { engine, env }, webhooks }: Pick<Core, "runtime" | "webhooks">,
  keys: { key: string }[],
): (runId: string, text: string) => string {
  return (runId, text) => {
    const run = engine.store.runs.byId.get({ id: runId });
    const given = run ? describeRun(engine.store, run).secrets(env) : [];
    const secrets = [
      ...keys.map(({ key }) => key),
      ...webhooks.map(({ secret }) => secret),
      ...given,
    ].filter((secret) => secret.length >= SHORTEST_SECRET_CHARS);
    const masked = secrets.reduce(
      (rest, secret) => rest.replaceAll(secret, MASK),
      secretsOfRun(engine.store, runId).mask(text),
    );
    // A person must still be able to read it, so a plain word after "the token:" stays.
    return hideNamedValues(
      withoutSecrets(masked),
      RULES,
      (value, rules, mayBeProse) =>
        rules & MASKED && !(mayBeProse && /^\p{L}+$/u.test(value)) ? MASK : value,
    );
  };
}
