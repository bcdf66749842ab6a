// The daemon checks a run's input against JSON Schema, and zod leaves out of its JSON Schema
// whatever that cannot say. Such a schema is refused here, since it would not mean what it says.

/** What is read of the definition of a zod 4 schema, or of one of its checks. */
interface Definition {
  type?: string;
  coerce?: boolean;
  out?: Part;
  checks?: Part[];
  check?: string;
  format?: string;
  pattern?: RegExp;
  hostname?: RegExp;
  protocol?: RegExp;
  position?: number;
}

type Part = { _zod: { def: Definition } };

/** What zod gives its `override` option, for each part of a schema that it converts. */
interface Converted {
  zodSchema: Part;
  jsonSchema: { format?: string };
  path: (string | number)[];
}

const IN_A_STEP = "Check that in a step";
const KEYWORD_CHECKS = [
  "greater_than",
  "less_than",
  "multiple_of",
  "number_format",
  "min_length",
  "max_length",
  "length_equals",
  "describe",
  "meta",
];
/** zod gives a pattern for these, but checks them with code that accepts other strings. */
const FORMATS_CHECKED_BY_CODE = ["ipv6", "cidrv6", "credit_card", "iban"];

export function refuseLostChecks(name: string, { zodSchema, jsonSchema, path }: Converted): void {
  const { def } = zodSchema._zod;
  const cause = lostInType(def) ?? lostInChecks(def, jsonSchema.format);
  if (!cause) return;
  const where = [name, ...path.filter((key) => key !== "properties")].join(".");
  throw new TypeError(`The daemon cannot check ${where} as zod does: ${cause}`);
}

function lostInType({ type, coerce, out }: Definition): string | undefined {
  if (coerce) return "it coerces no value. Remove z.coerce";
  if (type === "catch") return "it cannot run .catch(). Remove it";
  if (type === "file") return "a run's input is JSON, which holds no file";
  if (type === "pipe" && out?._zod.def.type !== "transform") {
    return `it cannot run .pipe(), z.preprocess() or a codec. ${IN_A_STEP}`;
  }
}

function lostInChecks(def: Definition, jsonFormat: string | undefined): string | undefined {
  // A format such as z.email() is its own first check.
  const checks = [def, ...def.checks?.map(({ _zod }) => _zod.def) ?? []];
  let isRewritten = false;
  for (const one of checks) {
    if (one.check === "overwrite") isRewritten = true;
    if (one.check === undefined || one.check === "overwrite") continue;
    if (isRewritten) {
      return "it checks the value as sent, not after .trim() or the like. Put that after the checks";
    }
    if (KEYWORD_CHECKS.includes(one.check)) continue;
    if (one.check !== "string_format") {
      return `it cannot run .refine() or another check that is code. ${IN_A_STEP}`;
    }
    const cause = lostInFormat(one, jsonFormat);
    if (cause) return cause;
  }
}

function lostInFormat(check: Definition, jsonFormat: string | undefined): string | undefined {
  const { format = "", pattern, hostname, protocol, position } = check;
  if (format === "url") {
    // zod writes only a string's last format, so a later .regex() or .startsWith() drops this one.
    if (!hostname && !protocol && jsonFormat === "uri") return undefined;
    return "it checks only a plain URL. For more, write z.string().regex(...).url()";
  }
  if (!pattern || position !== undefined || FORMATS_CHECKED_BY_CODE.includes(format)) {
    return `zod checks the format ${format} with code. Use .regex(), or check it in a step`;
  }
  const [flag] = pattern.flags.match(/[imsvy]/) ?? [];
  if (flag) {
    const example = flag === "i" ? ", such as [a-zA-Z] for [a-z]" : "";
    return `JSON Schema drops the ${flag} flag of ${pattern}. Write it with no flag${example}`;
  }
  if (!pattern.unicode && /(?<!\\)\\[pPu]\{/.test(pattern.source)) {
    return `${pattern} has a Unicode escape, which zod reads as plain letters. Add the u flag`;
  }
}
