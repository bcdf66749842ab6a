import { join } from "node:path";
import { parse, TomlError } from "smol-toml";
import * as z from "zod";
import { RaylineError } from "../../core/errors.ts";
import { statIfThere } from "../../core/files.ts";
import { isJsonObject } from "../../core/json.ts";
import { nearestName } from "../../core/states/scopes/nearest_name.ts";
import { Budget, Effort, Port, Switch, Text, Texts, Timeout } from "../values.ts";
import type { Project } from "./project.ts";

const table = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object(shape, { error: "must be a table, such as [raymond]" }).partial();

const Serve = table({ root: Text, port: Port, workdir: Text });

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
  allow_read: Texts,
  allow_write: Texts,
  serve: Serve,
});

const ConfigFile = table({ raymond: Raymond });

export type Config = z.infer<typeof Raymond>;

export function configFileOf({ homeDir }: Project): string {
  return join(homeDir, "config.toml");
}

/** The `[raymond]` table, or nothing if the project has no config. */
export function loadConfig(project: Project, warn: (message: string) => void): Config {
  const file = configFileOf(project);
  if (!statIfThere(file)) return {};
  const text = new TextDecoder().decode(Deno.readFileSync(file));
  const document = parseToml(file, text);
  for (const { path, advice } of unknownKeys(document, ConfigFile, [])) {
    warn(`${placeOf(file, text, path)}: unknown key "${path.at(-1)}" is ignored. ${advice}`);
  }
  const parsed = ConfigFile.safeParse(document);
  if (parsed.success) return parsed.data.raymond ?? {};
  const [{ path, message }] = parsed.error.issues as [z.core.$ZodIssue];
  const keys = path.filter((key) => typeof key === "string");
  throw new RaylineError({
    code: "bad_config",
    message: `${placeOf(file, text, keys)}: ${keys.at(-1)} ${message}`,
  });
}

function parseToml(file: string, text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new RaylineError({
      code: "bad_config",
      message: `${file}:${error.line}: ${error.message.split("\n")[0]}`,
      hint: 'A setting reads key = value, with text in straight quotes: model = "opus"',
    });
  }
}

function* unknownKeys(
  value: unknown,
  schema: z.core.$ZodType,
  path: string[],
): Generator<{ path: string[]; advice: string }> {
  if (schema instanceof z.ZodOptional) return yield* unknownKeys(value, schema.unwrap(), path);
  if (!(schema instanceof z.ZodObject && isJsonObject(value))) return;
  const known = Object.keys(schema.shape);
  for (const [key, member] of Object.entries(value)) {
    if (known.includes(key)) yield* unknownKeys(member, schema.shape[key], [...path, key]);
    else yield { path: [...path, key], advice: adviceFor(key, known) };
  }
}

function adviceFor(key: string, known: string[]): string {
  if (Object.hasOwn(Raymond.shape, key)) return "It belongs under [raymond]";
  if (Object.hasOwn(Serve.shape, key)) return "It belongs under [raymond.serve]";
  const meant = nearestName(key, known);
  return meant ? `Did you mean "${meant}"?` : `The keys here are ${known.join(", ")}`;
}

/** The parser keeps no positions, so this looks for the line that sets the key. */
function placeOf(file: string, text: string, path: string[]): string {
  const setsKey = (line: string) =>
    line.split("=")[0]?.split(/[\s.[\]"']+/).includes(path.at(-1) ?? "");
  const index = text.split("\n").findIndex((line) => !/^\s*#/.test(line) && setsKey(line));
  return index < 0 ? file : `${file}:${index + 1}`;
}
