import type { Core } from "../core.ts";
import { loadSettings } from "../forms/state/settings.ts";
import { withoutSecrets } from "../traces/redaction/secret_patterns.ts";
import { launchVariables } from "../worker/environment.ts";

const SHORTEST_SECRET_CHARS = 4;

/** Redacts the daemon's keys, the run's environment and likely secrets from text that a run wrote. */
export function redactor(
  { runtime: { engine, env } }: Pick<Core, "runtime">,
  keys: { key: string }[],
): (runId: string, text: string) => string {
  return (runId, text) => {
    const given = engine.store.runs.byId.get({ id: runId })?.form === "state"
      ? Object.values(launchVariables(loadSettings(engine.store, runId), env))
      : [];
    const secrets = [...keys.map(({ key }) => key), ...given].filter((secret) =>
      secret.length >= SHORTEST_SECRET_CHARS
    );
    return withoutSecrets(
      secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text),
    );
  };
}
