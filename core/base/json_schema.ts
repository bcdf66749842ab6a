import { Ajv2020, type ErrorObject } from "ajv/dist/2020.js";
import { BoundedCache } from "./bounded_cache.ts";
import { explain } from "./errors.ts";
import { TIME_LIMIT_MS, withinTimeLimit } from "./event_loop.ts";
import type { Json } from "./json.ts";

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

/** Why this is no usable JSON Schema, if so. `name` is its key. No `$ref` is fetched. */
export function schemaFlaw(schema: Json, name: string): string | undefined {
  const check = checkSchema ??= new Ajv2020(OPTIONS).getSchema(META_SCHEMA) as Validate;
  try {
    const flaw = withinTimeLimit(() =>
      errorsOf(check, rounded(schema), name, 1)[0]?.message ?? void compile(schema)
    );
    return flaw ? flaw.value : `${TOO_SLOW}. Make it smaller`;
  } catch (error) {
    return explain(error);
  }
}

/** Up to `most` ways in which the value `name` misfits a schema that has passed `schemaFlaw`. */
export function valueFlaws(schema: Json, value: Json, name: string, most = 1): string[] {
  return valueMisfits(schema, value, name, most).map(({ message }) => message);
}

/** `pointer` is the JSON Pointer of the part that is wrong or missing. */
export type Misfit = { pointer: string; message: string };

/** The same, each with its place. */
export function valueMisfits(schema: Json, value: Json, name: string, most: number): Misfit[] {
  const allErrors = most > 1;
  const validate = validators.get(
    JSON.stringify([allErrors, schema]),
    () => compile(schema, allErrors),
  );
  const checked = rounded(value);
  const whole = (message: string) => [{ pointer: "", message }];
  try {
    return withinTimeLimit(() => errorsOf(validate, checked, name, most))?.value ??
      whole(
        `${name} ${TOO_SLOW} against ${
          name === "input" ? "input_schema" : "its schema"
        }. Send less, or simplify the schema`,
      );
  } catch (error) {
    return whole(`the schema of ${name} cannot be applied: ${explain(error)}`);
  }
}

/** Each schema has an Ajv of its own, so that two may use the same `$id`. */
function compile(schema: Json, allErrors = false): Validate {
  const ajv = new Ajv2020({
    ...OPTIONS,
    allErrors,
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

function errorsOf(validate: Validate, value: unknown, name: string, most: number): Misfit[] {
  if (validate(value)) return [];
  return validate.errors!.slice(0, most).map((error) => ({
    pointer: pointerOf(error),
    message: inPlainWords(error, name),
  }));
}

function pointerOf({ instancePath, params: { missingProperty } }: ErrorObject): string {
  if (missingProperty === undefined) return instancePath;
  return `${instancePath}/${missingProperty.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

function inPlainWords(error: ErrorObject, name: string): string {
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
