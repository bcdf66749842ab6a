import type { TracingOptions } from "../../core/traces/tracing.ts";
import type { FlagValues } from "../flags.ts";
import type { Config } from "../project/config.ts";
import type { Project } from "../project/project.ts";

export const TRACE_FLAGS = {};

export function tracingOptions(
  _project: Project,
  _config: Config,
  _flags: FlagValues<typeof TRACE_FLAGS>,
): TracingOptions {
  return {};
}
