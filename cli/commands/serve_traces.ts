import type { ForwardOptions } from "../../core/traces/forwarder.ts";
import type { TracingOptions } from "../../core/traces/tracing.ts";
import {
  type FlagValues,
  listFlag,
  numberFlag,
  switchFlag,
  textFlag,
  usageError,
} from "../flags.ts";
import type { Config } from "../project/config.ts";
import { loadSecrets } from "../project/keys_file.ts";
import type { Project } from "../project/project.ts";
import { MaskedName, Sample, WebAddress } from "../values.ts";

export const TRACE_FLAGS = {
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
};

export function tracingOptions(
  project: Project,
  { serve }: Config,
  flags: FlagValues<typeof TRACE_FLAGS>,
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
