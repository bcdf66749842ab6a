import type { RecordsOptions } from "../../core/records/records.ts";
import type { FlagValues } from "../flags.ts";
import type { Config } from "../project/config.ts";
import type { Project } from "../project/project.ts";

export const RECORD_FLAGS = {};

export function recordsOptions(
  _project: Project,
  _config: Config,
  _flags: FlagValues<typeof RECORD_FLAGS>,
): RecordsOptions {
  return {};
}
