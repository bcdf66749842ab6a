import type * as z from "zod";
import type { RaylineError } from "../../../base/errors.ts";
import type { Json } from "../../../base/json.ts";
import { didYouMean } from "../../../base/text.ts";
import { noteAt, problemAt, quote } from "./problems.ts";
import type { Members, YamlValue } from "./yaml_tree.ts";

/** Reads the members of one mapping by type. A key with no value counts as absent. */
export class Fields {
  readonly members: Members;
  readonly #owner: string;

  /** `owner` names the mapping in messages, such as `state "BUILD"`. */
  constructor(mapping: YamlValue | undefined, owner: string) {
    if (mapping && !mapping.members && mapping.scalar !== null) {
      throw problemAt(mapping, `${owner} is not a mapping`, "Write it as lines of key: value");
    }
    this.members = mapping?.members ?? new Map();
    this.#owner = owner;
  }

  get(key: string): YamlValue | undefined {
    const value = this.members.get(key);
    return value?.scalar === null ? undefined : value;
  }

  /** Any scalar will do, so `8080` needs no quotes. */
  text(key: string): string | undefined {
    const value = this.get(key);
    if (value && value.scalar === undefined) throw this.invalid(key, "text, in quotes");
    return value?.text;
  }

  parsed<Value>(key: string, schema: z.ZodType<Value>, expected: string): Value | undefined {
    const value = this.get(key);
    if (!value) return undefined;
    const result = schema.safeParse(toJson(value));
    if (result.success) return result.data;
    const isQuoted = typeof value.scalar === "string" && /^([\d.]+|true|false)$/.test(value.scalar);
    throw this.invalid(key, isQuoted ? `${expected}, without quotes` : expected);
  }

  invalid(key: string, expected: string): RaylineError {
    const value = this.members.get(key)!;
    const cause = `${key} of ${this.#owner} cannot be ${quote(value.text.trim())}`;
    return problemAt(value, cause, `Make it ${expected}`);
  }

  lines(): Record<string, number> {
    return Object.fromEntries([...this.members].map(([key, { line }]) => [key, line]));
  }

  warnOfUnknownKeys(known: readonly string[], warnings: string[]): void {
    for (const [key, value] of this.members) {
      if (known.includes(key)) continue;
      const hint = didYouMean(key, known);
      const guess = hint === undefined ? "" : `. ${hint}`;
      warnings.push(
        noteAt(value, `unknown key ${quote(key)} in ${this.#owner} is ignored${guess}`),
      );
    }
  }
}

function toJson({ scalar, items, members, text }: YamlValue): Json {
  if (items) return items.map(toJson);
  if (members) return Object.fromEntries([...members].map(([key, value]) => [key, toJson(value)]));
  if (typeof scalar !== "number") return scalar ?? null;
  // JSON has no infinity and no negative zero.
  return Number.isFinite(scalar) ? scalar + 0 : text;
}
