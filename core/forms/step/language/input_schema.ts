import { Ajv2020 } from "ajv/dist/2020.js";
import { BoundedCache } from "../../../base/bounded_cache.ts";
import { explain } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { TIME_LIMIT_MS, withinTimeLimit } from "../../../base/event_loop.ts";

type Validate = ReturnType<Ajv2020["compile"]>;

const META_SCHEMA = "https://json-schema.org/draft/2020-12/schema";
const OPTIONS = {
  strict: false,
  validateFormats: false,
  ownProperties: true,
  multipleOfPrecision: 9,
  logger: false,
} as const;
/** The one format that zod checks without giving a pattern for it, checked as zod does. */
const FORMATS = { uri: (text: string) => URL.canParse(text.trim()) };
const TOO_SLOW = `takes over ${TIME_LIMIT_MS} ms to check`;
const MAX_LISTED_CHARS = 500;
const TYPE_WORDS: Record<string, string> = {
  string: "a string",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
};

const validators = new BoundedCache<Validate>(200);
let checkSchema: Validate | undefined;

/** Why this is no usable JSON Schema, if so. No `$ref` is fetched. */
export function schemaFlaw(schema: Json): string | undefined {
  const check = checkSchema ??= new Ajv2020(OPTIONS).getSchema(META_SCHEMA) as Validate;
  try {
    const flaw = withinTimeLimit(() =>
      firstError(check, rounded(schema), "input_schema") ?? void compile(schema)
    );
    return flaw ? flaw.value : `${TOO_SLOW}. Make it smaller`;
  } catch (error) {
    return explain(error);
  }
}

/** Why the input does not fit the schema, if so. The schema has passed `schemaFlaw`. */
export function inputFlaw(schema: Json, input: Json): string | undefined {
  const validate = validators.get(JSON.stringify(schema), () => compile(schema));
  const value = rounded(input);
  try {
    const flaw = withinTimeLimit(() => firstError(validate, value, "input"));
    return flaw
      ? flaw.value
      : `input ${TOO_SLOW} against input_schema. Send less, or simplify the schema`;
  } catch (error) {
    return `input_schema cannot be applied: ${explain(error)}`;
  }
}

/** Each schema has an Ajv of its own, so that two may use the same `$id`. */
function compile(schema: Json): Validate {
  const ajv = new Ajv2020({
    ...OPTIONS,
    meta: false,
    validateSchema: false,
    inlineRefs: false,
    validateFormats: true,
    formats: FORMATS,
    code: { regExp: Object.assign(compilePattern, { code: "compilePattern" }) },
  });
  const validate = ajv.compile(rounded(schema) as object);
  if ("$async" in validate) throw new Error("$async is not JSON Schema");
  return validate;
}

/** A pattern that is only valid without the u flag, such as one with `\-`, was written without it. */
function compilePattern(pattern: string): RegExp {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}

function firstError(validate: Validate, value: unknown, name: string): string | undefined {
  const error = validate(value) ? undefined : validate.errors?.[0];
  if (!error) return undefined;
  const at = name + error.instancePath.replaceAll("/", ".");
  const { missingProperty, additionalProperty, allowedValues, type } = error.params;
  switch (error.keyword) {
    case "required":
      return `${at}.${missingProperty} is required`;
    case "additionalProperties":
      return `${at}.${additionalProperty} is an unknown field`;
    case "enum":
      return `${at} must be one of ${JSON.stringify(allowedValues).slice(0, MAX_LISTED_CHARS)}`;
    case "type":
      return `${at} must be ${[type].flat().map((name) => TYPE_WORDS[name] ?? name).join(" or ")}`;
    default:
      return `${at} ${error.message?.replace("NOT", "not")}`;
  }
}

/** Ajv knows no integers past 2^53. */
function rounded(value: Json): unknown {
  return JSON.parse(JSON.stringify(value));
}
