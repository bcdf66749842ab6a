import { resolve } from "node:path";
import type { MaintenanceOptions } from "../../core/maintenance/maintenance.ts";
import type { ForwardOptions } from "../../core/traces/forwarder.ts";
import type { TracingOptions } from "../../core/traces/tracing.ts";
import { KEY_SCOPES, type KeyScope } from "../../protocol/key_scopes.ts";
import { GRANT_FLAGS } from "../command.ts";
import {
  type Flag,
  type FlagValues,
  listFlag,
  numberFlag,
  switchFlag,
  textFlag,
  usageError,
} from "../flags.ts";
import type { Config } from "../project/config.ts";
import { DATA_FLAGS } from "../project/daemon_pool.ts";
import { loadSecrets } from "../project/keys_file.ts";
import type { Project } from "../project/project.ts";
import {
  Count,
  DatabaseTimeout,
  DurationMs,
  LogFormat,
  MaskedName,
  Port,
  RetentionDays,
  Sample,
  Seconds,
  Text,
  WebAddress,
} from "../values.ts";
import { RUN_FLAGS } from "./run_flags.ts";

export const DEFAULT_PORT = 8080;

// Keys are validated in serve_access.ts, because a flag's usual error would print the key.
const KEY_FLAGS = Object.fromEntries(
  KEY_SCOPES.map((
    scope,
  ) => [`${scope}-key`, listFlag("KEY", `a key with the ${scope} scope`, Text)]),
) as Record<`${KeyScope}-key`, Flag<string[]>>;

export const SERVE_FLAGS = {
  "root": listFlag("DIR", "a folder that holds workflows"),
  "launch": listFlag("ID", "a workflow to start once the daemon is up"),
  ...DATA_FLAGS,
  "database-timeout-seconds": numberFlag(
    "SECONDS",
    "how long a silent leader keeps the lead, and waits for a silent database (default: 10)",
    DatabaseTimeout,
  ),
  "clean": switchFlag("set every active run aside, in serve-state/abandoned, before starting"),
  "log-format": textFlag("FORMAT", "text (default) or json", LogFormat),
  "dangerously-skip-permissions": RUN_FLAGS["dangerously-skip-permissions"],
  "sandbox": switchFlag(
    "confine every step with bubblewrap (default: if the daemon is shared); implies --auth",
  ),
  "max-prompts": RUN_FLAGS["max-prompts"],
  "port": numberFlag("PORT", `the port to listen on (default: ${DEFAULT_PORT})`, Port),
  "host": textFlag(
    "ADDRESS",
    "the address to listen on (default: 127.0.0.1); another makes the daemon shared",
  ),
  "allow-host": listFlag("NAME", "a host name to answer to; makes the daemon shared"),
  "allow-origin": listFlag("ORIGIN", "a site whose pages may call the daemon"),
  "auth": switchFlag("require a key, and make one if none is set; =false lets in every local user"),
  ...KEY_FLAGS,
  "lease-ttl-ms": numberFlag(
    "MS",
    "how long a worker's lease lasts without a heartbeat (default: 30000)",
    DurationMs,
  ),
  "request-timeout-seconds": numberFlag(
    "SECONDS",
    "how long a request may take (default: 30)",
    Seconds,
  ),
  "max-step-repeats": numberFlag(
    "N",
    "how often a step may lose its worker on one input (default: 16; 0 is no limit)",
    Count,
  ),
  "price-book": textFlag("FILE", "prices that go before the built-in ones"),
  "max-file-size": numberFlag("BYTES", "the largest uploaded file (default: 10 MiB)", Count),
  "max-total-size": numberFlag("BYTES", "the largest upload in all (default: 100 MiB)", Count),
  "max-file-count": numberFlag("N", "the most files in an upload (default: 10)", Count),
  "sample": numberFlag("SHARE", "the share of traces to keep, from 0 to 1 (default: 1)", Sample),
  "no-redact": switchFlag("keep secrets and user ids in traces as they were sent"),
  "redact-key": textFlag(
    "KEY",
    "what user ids are hashed with (default: a random one, kept in the store)",
  ),
  "redact-key-contains": listFlag(
    "TEXT",
    "mask the value of any key whose name holds this",
    MaskedName,
  ),
  "forward-endpoint": textFlag("URL", "an OTLP collector to copy spans to", WebAddress),
  "forward-header": listFlag("HEADER", 'a header to send it, as "Name: value"'),
  "retention-days": numberFlag(
    "DAYS",
    "delete ended runs and traces after this long (default: keep them)",
    RetentionDays,
  ),
  "audit-retention-days": numberFlag(
    "DAYS",
    "delete the audit log's rows after this long (default: keep them)",
    RetentionDays,
  ),
  ...GRANT_FLAGS,
};

export type ServeFlags = FlagValues<typeof SERVE_FLAGS>;

export function rootsOf({ rootDir }: Project, { serve }: Config, flags: ServeFlags): string[] {
  const fromConfig = serve?.root ? [resolve(rootDir, serve.root)] : [];
  return [...new Set([...fromConfig, ...(flags.root ?? []).map((root) => resolve(root))])];
}

export function tracingOptions(
  project: Project,
  { serve }: Config,
  flags: ServeFlags,
): TracingOptions {
  const secrets = loadSecrets(project);
  const endpoint = flags["forward-endpoint"] ?? serve?.forward_endpoint;
  const headers = flags["forward-header"] ?? secrets.forward_headers ?? [];
  return {
    sample: flags.sample ?? serve?.sample,
    noRedact: flags["no-redact"] ?? serve?.no_redact,
    redactKey: flags["redact-key"] ?? (secrets.redact_key || undefined),
    maskedNames: [...serve?.redact_key_contains ?? [], ...flags["redact-key-contains"] ?? []],
    forward: endpoint === undefined ? undefined : forwardTo(endpoint, headers),
  };
}

function forwardTo(endpoint: string, headers: string[]): ForwardOptions {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/*$/, "/v1/traces");
  return { url: url.href, headers: headers.map(headerOf) };
}

function headerOf(text: string, index: number): [name: string, value: string] {
  const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([ -~]*)$/.exec(text) ?? [];
  if (name && value) return [name, value.trim()];
  // The text itself is likely a key, so it is not shown.
  throw usageError(
    `Forward header ${index + 1} is not "Name: value" in printable ASCII`,
    "Correct --forward-header, or forward_headers in .raymond/keys.toml",
  );
}

export function maintenanceOptions(config: Config, flags: ServeFlags): MaintenanceOptions {
  const ofProjects = Object.entries(config.project ?? {})
    .flatMap(([name, { retention_days: days }]) => days ? [[name, days] as const] : []);
  return {
    retention: {
      days: flags["retention-days"] ?? config.serve?.retention_days,
      auditDays: flags["audit-retention-days"] ?? config.serve?.audit_retention_days,
      daysByProject: new Map(ofProjects),
    },
  };
}
