import { Buffer } from "node:buffer";
import { RE2JS } from "re2js";
import * as z from "zod";
import { BoundedCache } from "../bounded_cache.ts";
import { explain } from "../errors.ts";
import { TIME_LIMIT_MS, withinTimeLimit } from "../event_loop.ts";
import { canonicalJson, type Json, numberOf } from "../json.ts";
import { parsePath, type Reader } from "./path.ts";
import { DataError } from "./data_error.ts";

const MAX_PATTERN_CHARS = 4096;

/**
 * A guard runs inside a command, so its limits count work and never read a clock. The unit is one
 * instruction of a regex, and this many take about a millisecond.
 */
export const WORK_PER_MS = 70_000;
const WORK = { comparison: 30, textChar: 0.1, jsonChar: 3, compiledInstruction: 200 };
type Spend = (work: number) => void;

const OPS = ["eq", "ne", "lt", "lte", "gt", "gte", "in", "exists", "matches"] as const;

/** Exactly one of a comparison (`path`, `op`, `value`), `all`, `any` and `not`. */
export interface Predicate {
  path?: string;
  op?: typeof OPS[number];
  value?: Json;
  all?: Predicate[];
  any?: Predicate[];
  not?: Predicate;
}

export const Predicate: z.ZodType<Predicate> = z.strictObject({
  path: z.string().optional(),
  op: z.enum(OPS).optional(),
  value: z.custom<Json>().optional(),
  all: z.lazy(() => z.array(Predicate).min(1).optional()),
  any: z.lazy(() => z.array(Predicate).min(1).optional()),
  not: z.lazy(() => Predicate.optional()),
}).superRefine((predicate, context) => {
  const [field, message] = flawOf(predicate) ?? [];
  if (message) context.addIssue({ code: "custom", path: field ? [field] : [], message });
}).meta({ id: "Predicate" });

function flawOf({ path, op, value, all, any, not }: Predicate): [string, string] | undefined {
  const isComparison = path !== undefined || op !== undefined || value !== undefined;
  if ([isComparison, all, any, not].filter(Boolean).length !== 1) {
    return ["", "must be one of {path, op, value}, {all}, {any} and {not}"];
  }
  if (!isComparison) return undefined;
  if (path === undefined || op === undefined) return [op ? "path" : "op", "is required"];
  if (op === "exists") {
    return value === undefined ? undefined : ["value", "must be left out for exists"];
  }
  if (value === undefined) return ["value", "is required"];
  if (op === "in") return Array.isArray(value) ? undefined : ["value", "must be an array for in"];
  if (op === "matches") return patternFlaw(value);
  const isOrdered = op === "eq" || op === "ne" || typeof value === "string" ||
    numberOf(value) !== undefined;
  return isOrdered ? undefined : ["value", `must be a number or a string for ${op}`];
}

function patternFlaw(pattern: Json): [string, string] | undefined {
  if (typeof pattern !== "string" || pattern.length > MAX_PATTERN_CHARS) {
    return ["value", `must be a regex of at most ${MAX_PATTERN_CHARS} characters`];
  }
  try {
    return withinTimeLimit(() => RE2JS.compile(pattern))
      ? undefined
      : ["value", "is too large a regex"];
  } catch (error) {
    return ["value", `is no regex in RE2's syntax: ${explain(error)}`];
  }
}

/** `spend` is told of the work done, in the units of `WORK_PER_MS`. */
export function holds(
  { path = "", op, value = null, all, any, not }: Predicate,
  read: Reader,
  spend: Spend = () => {},
): boolean {
  if (all) return all.every((part) => holds(part, read, spend));
  if (any) return any.some((part) => holds(part, read, spend));
  if (not) return !holds(not, read, spend);
  const found = read(parsePath(path) ?? []);
  const text = (compared: Json) => {
    const json = canonicalJson(compared);
    spend(json.length * (typeof compared === "string" ? WORK.textChar : WORK.jsonChar));
    return json;
  };
  spend(WORK.comparison + path.length);
  // This path loads every result again each time.
  if (path === "steps") text(found);
  if (op !== "exists" && typeof found === "string") {
    spend((found.length + (typeof value === "string" ? value.length : 0)) * WORK.textChar);
  }
  switch (op) {
    case "exists":
      return found !== null;
    case "eq":
      return text(found) === text(value);
    case "ne":
      return kindOf(found) === kindOf(value) && text(found) !== text(value);
    case "in":
      return setOf(value as Json[]).has(text(found));
    case "matches":
      return typeof found === "string" && matches(value as string, found, spend);
    case "lt":
      return compare(found, value) < 0;
    case "lte":
      return compare(found, value) <= 0;
    case "gt":
      return compare(found, value) > 0;
    default:
      return compare(found, value) >= 0;
  }
}

export function comparisonsOf(predicate: Predicate): Predicate[] {
  const { all, any, not } = predicate;
  return (all ?? any ?? (not && [not]))?.flatMap(comparisonsOf) ?? [predicate];
}

const SIGNS: Record<string, string> = { eq: "=", ne: "≠", lt: "<", lte: "≤", gt: ">", gte: "≥" };

/** For people, such as `output.verdict = approve and not output.notes exists`. */
export function describePredicate({ path, op = "eq", value, all, any, not }: Predicate): string {
  const part = (one: Predicate) =>
    one.all || one.any ? `(${describePredicate(one)})` : describePredicate(one);
  if (all) return all.map(part).join(" and ");
  if (any) return any.map(part).join(" or ");
  if (not) return `not ${part(not)}`;
  const isWord = typeof value === "string" && /^[a-z][\w-]*$/i.test(value);
  return `${path} ${SIGNS[op] ?? op} ${isWord ? value : JSON.stringify(value) ?? ""}`.trimEnd();
}

export function kindOf(value: Json): string {
  if (value === null) return "null";
  if (numberOf(value) !== undefined) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** NaN for values that have no order, so that every comparison of them is false. */
function compare(a: Json, b: Json): number {
  // UTF-8 sorts by code point, which JavaScript's own strings do not.
  if (typeof a === "string" && typeof b === "string") {
    return Buffer.compare(Buffer.from(a), Buffer.from(b));
  }
  const [left, right] = [numberOf(a), numberOf(b)];
  if (left === undefined || right === undefined) return NaN;
  return left < right ? -1 : left > right ? 1 : 0;
}

const sets = new WeakMap<Json[], Set<string>>();

function setOf(members: Json[]): Set<string> {
  if (!sets.has(members)) sets.set(members, new Set(members.map(canonicalJson)));
  return sets.get(members)!;
}

const compiled = new BoundedCache<RE2JS>(100);

/** What the match that is under way has done. */
let instructionsRun = 0;

/** RE2 takes linear time, but that is still long for a large pattern on a large text. */
function matches(pattern: string, text: string, spend: Spend): boolean {
  const regex = compiled.get(pattern, () => compileCounted(pattern, spend));
  instructionsRun = 0;
  try {
    const isFound = regex.matcher(text).find();
    spend(instructionsRun);
    return isFound;
  } catch (error) {
    // It may have been cut off in the middle of its work, so it cannot be used again.
    compiled.forget(pattern);
    if (!(error instanceof RangeError)) throw error;
    throw new DataError(
      `matches took over ${TIME_LIMIT_MS} ms on ${text.length} characters. Match a shorter text`,
    );
  }
}

/** re2js has no limit on steps, but it reads `inst` for each instruction that it runs. */
function compileCounted(pattern: string, spend: Spend): RE2JS {
  const regex = RE2JS.compile(pattern);
  spend(regex.programSize() * WORK.compiledInstruction);
  const { prog, onepass } = regex.re2();
  for (const program of onepass ? [prog, onepass] : [prog]) {
    const { inst } = program;
    Object.defineProperty(program, "inst", {
      get() {
        if (++instructionsRun > TIME_LIMIT_MS * WORK_PER_MS) throw new RangeError();
        return inst;
      },
    });
  }
  return regex;
}
