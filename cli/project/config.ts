import { join } from "node:path";
import * as z from "zod";
import { nextDueMs } from "../../core/base/schedule.ts";
import { SharedLimits } from "../../core/base/shared_limits.ts";
import { nearestName } from "../../core/base/text.ts";
import {
  Budget,
  Count,
  DatabaseTimeout,
  DurationMs,
  Effort,
  LogFormat,
  MaskedName,
  oneOf,
  Port,
  Positive,
  RetentionDays,
  Sample,
  Seconds,
  Switch,
  Text,
  Texts,
  Timeout,
  TomlJson,
  WebAddress,
} from "../values.ts";
import type { Project } from "./project.ts";
import { readToml } from "./toml_file.ts";
import { WebhookTables } from "./webhooks.ts";

function isValidCron(cron: string, timezone: string): boolean {
  try {
    // The library would accept a date, as a schedule that fires once.
    return !cron.includes(":") && nextDueMs({ cron, timezone }, 0) !== undefined;
  } catch {
    return false;
  }
}

const Schedules = z.array(
  z.strictObject({
    workflow: z.string("must be the id of a workflow, in quotes").min(1, "must not be empty"),
    cron: z.string('must be a cron line, such as "0 9 * * 1-5"')
      .refine(
        (cron) => isValidCron(cron, "UTC"),
        'must be a cron line that comes due, such as "0 9 * * 1-5": minute, hour, day, month, weekday',
      ),
    timezone: Text.refine(
      (zone) => isValidCron("0 9 * * *", zone),
      'must be a time zone, such as "Europe/Paris" or "UTC"',
    ).optional(),
    project: Text.optional(),
    input: TomlJson.optional(),
    overlap: oneOf(["skip", "allow"]).optional(),
    catch_up: Switch.optional(),
  }),
  "must be written as [[schedule]] tables",
);

const table = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object(shape, { error: "must be a table, such as [raymond]" }).partial();

const Serve = table({
  root: Text,
  port: Port,
  workdir: Text,
  host: Text,
  allow_hosts: Texts,
  allow_origins: Texts,
  auth: Switch,
  lease_ttl_ms: DurationMs,
  request_timeout_seconds: Seconds,
  database_timeout_seconds: DatabaseTimeout,
  max_step_repeats: Count,
  price_book: Text,
  public_url: WebAddress,
  answer_links: Switch,
  max_prompts: Positive,
  data: Text,
  runs_data: Text,
  max_file_size: Positive,
  max_total_size: Positive,
  max_file_count: Positive,
  log_format: LogFormat,
  sample: Sample,
  no_redact: Switch,
  redact_key_contains: z.array(MaskedName, 'must be a list of texts, such as ["pin"]'),
  forward_endpoint: WebAddress,
  retention_days: RetentionDays,
  audit_retention_days: RetentionDays,
});

const Raymond = table({
  budget: Budget,
  timeout: Timeout,
  model: Text,
  effort: Effort,
  dangerously_skip_permissions: Switch,
  no_wait: Switch,
  no_debug: Switch,
  verbose: Switch,
  name: Text,
  task_folder_pattern: Text,
  max_prompts: Positive,
  sandbox: Switch,
  sandbox_read: Texts,
  sandbox_write: Texts,
  sandbox_network: Switch,
  sandbox_env: Texts,
  sandbox_except: z.array(
    Text.regex(/^[^*]+\/[^/*]+$/, 'must name single states, such as "issue-to-pr/PUSH"'),
    'must be a list, such as ["issue-to-pr/PUSH"]',
  ),
  allow_read: Texts,
  allow_write: Texts,
  serve: Serve,
});

export const ConfigFile = table({
  raymond: Raymond,
  schedule: Schedules,
  limit: SharedLimits,
  webhook: WebhookTables,
  project: z.record(
    z.string(),
    table({ retention_days: RetentionDays }),
    "must be tables, such as [project.support]",
  ),
});

export type Config = z.infer<typeof Raymond> & Omit<z.infer<typeof ConfigFile>, "raymond">;

export function configFileOf({ homeDir }: Project): string {
  return join(homeDir, "config.toml");
}

/** The `[raymond]` table and the tables beside it. */
export function loadConfig(project: Project, warn: (message: string) => void): Config {
  const { raymond, ...others } = readToml(
    configFileOf(project),
    ConfigFile,
    ({ location, key, known }) =>
      warn(`${location}: unknown key "${key}" is ignored. ${adviceFor(key, known)}`),
  );
  return { ...raymond, ...others };
}

/** For callers that leave reporting a broken config to the command itself, such as the launcher. */
export function loadConfigOrEmpty(project: Project): Config {
  try {
    return loadConfig(project, () => {});
  } catch {
    return {};
  }
}

function adviceFor(key: string, known: string[]): string {
  if (/^(notify|webhook)_/.test(key)) return "It is a secret, so it belongs in keys.toml";
  if (Object.hasOwn(Raymond.shape, key)) return "It belongs under [raymond]";
  if (Object.hasOwn(Serve.shape, key)) return "It belongs under [raymond.serve]";
  if (Object.hasOwn(ConfigFile.shape, key)) return "It belongs at the top level, outside [raymond]";
  const meant = nearestName(key, known);
  return meant ? `Did you mean "${meant}"?` : `The keys here are ${known.join(", ")}`;
}
