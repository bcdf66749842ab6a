// The `[[webhook]]` tables of the config. Those that share a name are the rules of one webhook.

import * as z from "zod";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { parsePath, templatePaths } from "../../core/base/expressions/path.ts";
import { comparisonsOf, Predicate } from "../../core/base/expressions/predicate.ts";
import { isJsonObject, type Json } from "../../core/base/json.ts";
import { DEFAULT_PROJECT } from "../../core/base/projects.ts";
import { isStandardSecret, SECRET_FORMAT } from "../../core/base/webhooks/standard.ts";
import { parseOrRefuse } from "../../core/base/validation.ts";
import { isKeptHeader, SENDER_NAMES, type Webhook } from "../../core/base/webhooks/webhook.ts";
import { oneOf, Text, TomlJson } from "../values.ts";
import { keysFileOf, loadSecrets } from "./keys_file.ts";
import type { Project } from "./project.ts";

const MIN_TOKEN_CHARS = 16;

/** The keys that are about the webhook and not about one rule, so that one table may give them. */
const SHARED = ["verify", "project", "user_id"] as const;

const Filled = Text.min(1, "must not be empty");

const When = TomlJson.transform((value, context): Predicate => {
  try {
    return parseOrRefuse(Predicate, value, { at: ["when"] });
  } catch (error) {
    const example = '{ path = "body.action", op = "eq", value = "opened" }';
    context.addIssue(`must be a condition such as ${example}, but ${explain(error)}`);
    return z.NEVER;
  }
});

const Table = z.strictObject({
  name: Text.regex(/^[a-z][a-z0-9_-]{0,63}$/, "must be lower-case letters, digits, - and _"),
  verify: oneOf(SENDER_NAMES).optional(),
  project: Filled.optional(),
  user_id: Filled.optional(),
  when: When.optional(),
  workflow: Filled.optional(),
  title: Filled.optional(),
  event: Filled.optional(),
  key: Filled.optional(),
  input: TomlJson.optional(),
});
type Table = z.infer<typeof Table>;

export const WebhookTables = z.array(Table, "must be written as [[webhook]] tables")
  .superRefine((tables, context) => {
    for (const [index, table] of tables.entries()) {
      const [key, message] = flawOf(table, tables.filter(({ name }) => name === table.name)) ?? [];
      if (key) context.addIssue({ code: "custom", path: [index, key], message, input: table });
    }
  });

function flawOf(table: Table, namesakes: Table[]): [key: string, message: string] | undefined {
  const { workflow, event, key, when } = table;
  if (!sharedValue(namesakes, "verify")) {
    return ["verify", `is missing. It must be one of ${SENDER_NAMES.join(", ")}`];
  }
  const clash = SHARED.find((name) => table[name] && table[name] !== sharedValue(namesakes, name));
  if (clash) return [clash, `must be the same in every [[webhook]] named "${table.name}"`];
  if (!workflow && !event) return ["workflow", "is missing. Give it, or else event and key"];
  if (workflow && event) return ["event", "needs a [[webhook]] of its own, with the same name"];
  if (event && !key) return ["key", 'is missing. It says which run waits: key = "${body.id}"'];
  if (workflow && key) return ["key", "goes with event, and not with workflow"];
  if (event && table.title) return ["title", "goes with workflow, and not with event"];
  for (const name of ["workflow", "event"] as const) {
    if (table[name]?.includes("${")) return [name, "must be a name: a sender may not choose it"];
  }
  const paths = {
    when: when ? comparisonsOf(when).map(({ path }) => path) : [],
    input: pathsIn(table.input),
    title: pathsIn(table.title),
    key: pathsIn(key),
    user_id: pathsIn(table.user_id),
  };
  for (const [name, texts] of Object.entries(paths)) {
    const flaw = texts.map(pathFlaw).find(Boolean);
    if (flaw) return [name, flaw];
  }
}

function sharedValue<Name extends typeof SHARED[number]>(tables: Table[], name: Name): Table[Name] {
  return tables.find((table) => table[name] !== undefined)?.[name] as Table[Name];
}

/** A `${` that never closes gives `undefined`. */
function pathsIn(template: Json | undefined): (string | undefined)[] {
  if (Array.isArray(template) || isJsonObject(template)) {
    return Object.values(template).flatMap(pathsIn);
  }
  if (typeof template !== "string") return [];
  return templatePaths(template) ?? [undefined];
}

function pathFlaw(text: string | undefined): string | undefined {
  if (text === undefined) return "has a ${ with no }";
  const [root, header] = parsePath(text) ?? [];
  if (root === "body") return undefined;
  if (root !== "headers") return `reads "${text}", which is no path that starts at body or headers`;
  if (header === undefined || isKeptHeader(String(header))) return undefined;
  return `reads the header "${header}", which is not kept. ` +
    "Name, in lower case, one that says what was sent, such as x-github-event";
}

export function webhooksOf(project: Project, tables: Table[] = []): Webhook[] {
  return [...Map.groupBy(tables, ({ name }) => name)].map(([name, namesakes]) => {
    const verify = sharedValue(namesakes, "verify")!;
    return {
      name,
      verify,
      secret: secretOf(project, name, verify),
      project: sharedValue(namesakes, "project") ?? DEFAULT_PROJECT,
      userId: sharedValue(namesakes, "user_id"),
      rules: namesakes.map(({ when, workflow, event, key, title, input = "${body}" }) => ({
        when,
        kind: workflow ? "workflow" : "event",
        target: workflow ?? event!,
        input,
        title,
        key,
      })),
    };
  });
}

/** No message here quotes the secret. */
function secretOf(project: Project, name: string, verify: Webhook["verify"]): string {
  const variable = `RAY_WEBHOOK_${name.toUpperCase().replaceAll("-", "_")}`;
  const inFile = new Map(Object.entries(loadSecrets(project).webhook_secrets ?? {}));
  const secret = Deno.env.get(variable)?.trim() || inFile.get(name)?.trim();
  const refusal = (problem: string) =>
    new RaylineError({
      code: "bad_config",
      message: `The secret of the webhook "${name}" ${problem}`,
      hint: `Set ${variable}, or write ${name} = "..." under [webhook_secrets] in ${
        keysFileOf(project)
      }`,
    });
  if (!secret) throw refusal("is missing");
  if (verify === "standard" && !isStandardSecret(secret)) throw refusal(`must be ${SECRET_FORMAT}`);
  if (verify === "token" && !(secret.length >= MIN_TOKEN_CHARS && /^[!-~]+$/.test(secret))) {
    throw refusal(`must be ${MIN_TOKEN_CHARS} or more ASCII characters, with no spaces`);
  }
  return secret;
}
