import type { Core } from "../core.ts";
import { describeRun } from "../forms/describe.ts";
import { withoutSecrets } from "../traces/redaction/secret_patterns.ts";

const SHORTEST_SECRET_CHARS = 4;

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
    return withoutSecrets(
      secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text),
    );
  };
}
