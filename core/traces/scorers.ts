import * as z from "zod";
import type { Trace } from "../../protocol/replies/traces.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject, textOf } from "../base/json.ts";
import { parseOrRefuse } from "../base/validation.ts";
import type { SpanStatus } from "../store/traces/spans.ts";

/** What a scorer is shown of a stored trace. */
export interface ScorerInput {
  trace: Trace;
  /** The root's output. */
  answer: Json | undefined;
  toolOutcomes(name: string): SpanStatus[];
}

export type ScorerResult = { passes: boolean; reason: string } | { skipped: string };

export interface Scorer {
  description: string;
  /** The key of `config` that it needs. */
  configKey?: string;
  /** Refuses a setting of the wrong type. */
  configure(config: JsonObject): (input: ScorerInput) => ScorerResult;
}

const passOrFail = (passes: boolean, yes: string, no: string): ScorerResult => ({
  passes,
  reason: passes ? yes : no,
});

function plain(description: string, evaluate: (input: ScorerInput) => ScorerResult): Scorer {
  return { description, configure: () => evaluate };
}

function configured<Setting>(
  description: string,
  configKey: string,
  schema: z.ZodType<Setting>,
  evaluate: (input: ScorerInput, setting: Setting) => ScorerResult,
): Scorer {
  return {
    description,
    configKey,
    configure(config) {
      if (config[configKey] === undefined) return () => ({ skipped: `needs config.${configKey}` });
      const at = ["config", configKey];
      const setting = parseOrRefuse(schema, config[configKey], { at, code: "bad_parameter" });
      return (input) => evaluate(input, setting);
    },
  };
}

export const SCORERS = new Map<string, Scorer>(Object.entries({
  answered: plain(
    "The answer is not empty",
    ({ answer }) => passOrFail(!isEmpty(answer), "there is an answer", "the answer is empty"),
  ),
  no_errors: plain(
    "No span failed",
    ({ trace: { error_count: count } }) =>
      passOrFail(count === 0, "no span failed", `failed spans: ${count}`),
  ),
  json_valid: plain(
    "The answer is JSON, or text that parses as JSON",
    ({ answer }) => passOrFail(isJson(answer), "the answer is JSON", "the answer is not JSON"),
  ),
  contains: configured(
    "The answer holds config.needle",
    "needle",
    z.string().min(1, "must not be empty"),
    ({ answer }, needle) =>
      passOrFail(textOf(answer).includes(needle), "the answer holds it", "the answer lacks it"),
  ),
  exact_match: configured(
    "The answer equals config.expected",
    "expected",
    z.custom<Json>().transform(canonicalJson),
    ({ answer }, expected) =>
      passOrFail(canonicalJson(answer) === expected, "it is equal", "it differs"),
  ),
  latency_budget: configured(
    "The trace took at most config.max_ms",
    "max_ms",
    z.number().min(0),
    ({ trace: { duration_ns: durationNs } }, maxMs) =>
      durationNs === undefined
        ? { skipped: "the trace has not ended" }
        : { passes: durationNs <= maxMs * 1e6, reason: `${durationNs / 1e6} ms of ${maxMs}` },
  ),
  cost_budget: configured(
    "The trace cost at most config.max_cost US dollars",
    "max_cost",
    z.number().min(0),
    ({ trace: { cost } }, maxUsd) =>
      cost === undefined
        ? { skipped: "the trace has no cost" }
        : { passes: cost.total_cost <= maxUsd, reason: `$${cost.total_cost} of $${maxUsd}` },
  ),
  tool_succeeded: configured(
    "The tool config.tool_name was called, and every call succeeded",
    "tool_name",
    z.string(),
    ({ toolOutcomes }, name) => {
      const outcomes = toolOutcomes(name);
      if (outcomes.length === 0) return { passes: false, reason: "it was not called" };
      return passOrFail(
        outcomes.every((status) => status === "ok"),
        "it succeeded",
        "a call did not",
      );
    },
  ),
}));

function isEmpty(answer: Json | undefined): boolean {
  if (Array.isArray(answer) || isJsonObject(answer)) return Object.keys(answer).length === 0;
  return textOf(answer).trim() === "";
}

function isJson(answer: Json | undefined): boolean {
  try {
    JSON.parse(textOf(answer));
    return true;
  } catch {
    return false;
  }
}
