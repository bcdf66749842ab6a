import { resolve } from "node:path";
import { KEY_SCOPES, type KeyScope } from "../../server/http/access/scopes.ts";
import { GRANT_FLAGS } from "../command.ts";
import {
  type Flag,
  type FlagValues,
  listFlag,
  numberFlag,
  switchFlag,
  textFlag,
} from "../flags.ts";
import type { Config } from "../project/config.ts";
import { DATA_FLAGS } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { Count, DurationMs, LogFormat, Port, Seconds, Text } from "../values.ts";
import { RUN_FLAGS } from "./run_flags.ts";
import { RETENTION_FLAGS } from "./serve_records.ts";
import { TRACE_FLAGS } from "./serve_traces.ts";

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
  "clean": switchFlag("set every active run aside, in serve-state/abandoned, before starting"),
  "log-format": textFlag("FORMAT", "text (default) or json", LogFormat),
  "dangerously-skip-permissions": RUN_FLAGS["dangerously-skip-permissions"],
  "sandbox": switchFlag("confine every step with bubblewrap; implies --auth"),
  "max-prompts": RUN_FLAGS["max-prompts"],
  "port": numberFlag("PORT", `the port to listen on (default: ${DEFAULT_PORT})`, Port),
  "host": textFlag(
    "ADDRESS",
    "the address to listen on (default: 127.0.0.1); another implies --auth",
  ),
  "allow-host": listFlag("NAME", "a host name to answer to; implies --auth"),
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
  ...TRACE_FLAGS,
  ...RETENTION_FLAGS,
  ...GRANT_FLAGS,
};

export type ServeFlags = FlagValues<typeof SERVE_FLAGS>;

export function rootsOf({ rootDir }: Project, { serve }: Config, flags: ServeFlags): string[] {
  const fromConfig = serve?.root ? [resolve(rootDir, serve.root)] : [];
  return [...new Set([...fromConfig, ...(flags.root ?? []).map((root) => resolve(root))])];
}
