import { refuseLostChecks } from "./zod_checks.ts";

export type JsonSchema = boolean | { readonly [keyword: string]: unknown };

/** A Standard Schema that can give its JSON Schema, as those of zod 4 can. */
export interface StandardSchema<Input = unknown> {
  readonly "~standard": {
    readonly types?: { readonly input: Input };
    readonly jsonSchema: {
      input(
        options: { target: "draft-2020-12"; libraryOptions?: Record<string, unknown> },
      ): Record<string, unknown>;
    };
  };
}

/** Carries a type and no value. */
export interface Typed<Value> {
  readonly "~type"?: Value;
}

/** Names a type where TypeScript cannot infer one: `payload: typed<{ by: string }>()`. */
export function typed<Value>(): Typed<Value> {
  return {};
}

/** The schema's input side: the daemon only validates, and applies no defaults or transforms. */
export function jsonSchemaOf(
  schema: JsonSchema | StandardSchema | undefined,
  name = "inputSchema",
): unknown {
  const standard = (schema as Partial<StandardSchema> | undefined)?.["~standard"];
  if (!standard) return schema;
  if (!standard.jsonSchema) {
    throw new TypeError(
      `This ${name} cannot give its JSON Schema. Pass the JSON Schema itself`,
    );
  }
  // What z.toJSONSchema() gives has no `_zod`: its author has chosen what JSON Schema can check.
  const libraryOptions = "_zod" in (schema as object)
    ? { override: refuseLostChecks.bind(undefined, name) }
    : undefined;
  return standard.jsonSchema.input({ target: "draft-2020-12", libraryOptions });
}
