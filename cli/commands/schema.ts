import * as z from "zod";
import { didYouMean } from "../../core/base/text.ts";
import { defineCommand } from "../command.ts";
import { usageError } from "../flags.ts";
import { ConfigFile } from "../project/config.ts";
import { report } from "../terminal/report.ts";

export const SCHEMA_NAMES = ["manifest", "workflow", "test", "config"] as const;

export type SchemaName = typeof SCHEMA_NAMES[number];

type JsonSchema = z.core.JSONSchema.BaseSchema;

export const schemaCommand = defineCommand({
  usage: "schema <name>",
  summary: `print the JSON Schema of a kind of file: ${SCHEMA_NAMES.join(", ")}`,
  flags: {},
  invoke([given = ""]) {
    const name = SCHEMA_NAMES.find((name) => name === given);
    if (!name) {
      const hint = didYouMean(given, SCHEMA_NAMES) ?? `Use one of ${SCHEMA_NAMES.join(", ")}`;
      throw usageError(`There is no schema "${given}"`, hint);
    }
    return {
      async run() {
        const schema = await schemaOf(name);
        report(schema, () => JSON.stringify(schema, null, 2));
        return 0;
      },
    };
  },
});

/** Draft 7 is the newest that every YAML and TOML editor reads. */
const AS_WRITTEN = { io: "input", target: "draft-7", unrepresentable: "any" } as const;

export async function schemaOf(name: SchemaName): Promise<JsonSchema> {
  if (name === "config") return await configSchema();
  const { Manifest, Test, YamlScope } = await import("../../core/authoring/schemas.ts");
  return z.toJSONSchema({ manifest: Manifest, workflow: YamlScope, test: Test }[name], AS_WRITTEN);
}

async function configSchema(): Promise<JsonSchema> {
  const { CONFIG_HELP } = await import("../project/config_help.ts");
  const schema = z.toJSONSchema(ConfigFile, {
    ...AS_WRITTEN,
    override({ zodSchema, jsonSchema }) {
      // Our messages are rules such as "must be true or false", whatever the issue.
      const rule = zodSchema._zod.def.error?.({} as never);
      if (typeof rule === "string") jsonSchema.description ??= `It ${rule}`;
    },
  });
  function addHelp(part: unknown, table: string[]): void {
    if (typeof part !== "object") return;
    const { properties, items, additionalProperties } = part as JsonSchema;
    addHelp(items ?? additionalProperties, table);
    if (!properties) return;
    // ray only warns of most unknown keys, and an editor should too.
    (part as JsonSchema).additionalProperties ??= false;
    for (const [key, member] of Object.entries(properties as Record<string, JsonSchema>)) {
      addHelp(member, [...table, key]);
      const description = CONFIG_HELP[table.join(".")]?.[key] ?? member.description;
      properties[key] = { ...member, description };
    }
  }
  addHelp(schema, []);
  return { ...schema, description: "Rayline's .raymond/config.toml. See: ray help configuration" };
}
