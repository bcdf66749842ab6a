// Reads a usage object as a model's provider wrote it. The SDK bundles this file too, to add up a
// step's spans, so it imports only types.

import type { Usage } from "./usage.ts";

// Names are in snake_case, whatever their case was. Of each list, the first that is there is read.
const INPUT = ["input_tokens", "prompt_tokens", "prompt_token_count", "billed_units.input_tokens"];
const OUTPUT = [
  "output_tokens",
  "completion_tokens",
  "candidates_token_count",
  "response_token_count",
  "billed_units.output_tokens",
];
const TOTAL = ["total_tokens", "total_token_count"];
/** Anthropic's and Bedrock's counts of the cache, which their `input_tokens` leaves out. */
const SEPARATE_READS = ["cache_read_input_tokens"];
const SEPARATE_WRITES = ["cache_creation_input_tokens", "cache_write_input_tokens"];
/** The objects that break the input down. Gemini's lists are read as objects, by modality. */
const INPUT_PARTS = ["prompt_tokens_details", "input_tokens_details", "input_token_details"];
const OUTPUT_PARTS = [
  "completion_tokens_details",
  "output_tokens_details",
  "output_token_details",
  "candidates_tokens_details",
  "response_tokens_details",
];

const INPUT_DETAILS = {
  text: [],
  cache_read: [
    ...within(INPUT_PARTS, "cached_tokens", "cache_read_tokens", "cache_read"),
    ...SEPARATE_READS,
    "cached_content_token_count",
    "cached_input_tokens",
    "cached_tokens",
    "prompt_cache_hit_tokens",
  ],
  cache_write: [...within(INPUT_PARTS, "cache_write_tokens", "cache_creation"), ...SEPARATE_WRITES],
  cache_write_5m: ["cache_creation.ephemeral_5m_input_tokens", "cache_details.5m"],
  cache_write_1h: ["cache_creation.ephemeral_1h_input_tokens", "cache_details.1h"],
  audio: within(INPUT_PARTS, "audio_tokens", "audio"),
  image: within(INPUT_PARTS, "image_tokens", "image"),
};
const OUTPUT_DETAILS = {
  text: [],
  reasoning: [
    ...within(OUTPUT_PARTS, "reasoning_tokens", "thinking_tokens", "reasoning"),
    "reasoning_tokens",
    "thoughts_token_count",
  ],
  audio: within(OUTPUT_PARTS, "audio_tokens", "audio"),
  image: within(OUTPUT_PARTS, "image_tokens", "image"),
};

const KNOWN = new Set(
  [INPUT, OUTPUT, TOTAL, Object.values(INPUT_DETAILS), Object.values(OUTPUT_DETAILS)].flat(2),
);

const MAX_DEPTH = 3;
const MAX_FIELDS = 200;
const MAX_NAME_CHARS = 1024;
const MAX_UNREAD = 10;

/** Never throws, since the work has been paid for. What it gives, it reads again unchanged. */
export function readUsage(sent: unknown): Usage {
  const fields = new Map(flatten(sent));
  const unread: string[] = [];
  const take = (names: string[]): number | undefined => {
    const name = names.find((name) => fields.has(name));
    if (name === undefined) return undefined;
    const count = countOf(fields.get(name));
    if (count === undefined) unread.push(name);
    return count;
  };
  const details = (ours: string, table: Record<string, string[]>) =>
    definedOnly(Object.fromEntries(
      Object.entries(table).map(([part, names]) => [part, take([`${ours}.${part}`, ...names])]),
    ));

  // A gateway may add Anthropic's counts to a `prompt_tokens` that includes them.
  const isCacheApart = fields.has("input_tokens") && !fields.has("prompt_tokens");
  const cache = isCacheApart ? sum(take(SEPARATE_READS), take(SEPARATE_WRITES)) : undefined;
  const input = sum(take(INPUT), cache, take(["tool_use_prompt_token_count"]));
  const total = take(TOTAL);
  let output = sum(take(OUTPUT), take(["thoughts_token_count"]));
  // In OpenAI's shape, xAI and Gemini count their reasoning only in the total.
  if (fields.has("completion_tokens") && total && input && output !== undefined) {
    output = Math.max(output, total - input);
  }
  const inputDetails = details("input_details", INPUT_DETAILS);
  for (const medium of ["audio", "image"]) {
    // Providers count cached media under both heads, and each token is to be billed once.
    const cached = take([
      `cache_tokens_details.${medium}`,
      `input_token_details.cached_tokens_details.${medium}_tokens`,
    ]);
    if (cached && inputDetails?.[medium]) {
      inputDetails[medium] = Math.max(0, inputDetails[medium] - cached);
    }
  }
  const outputDetails = details("output_details", OUTPUT_DETAILS);

  // Beside both counts, an unknown number is a breakdown, a time or a price. Beside one count, an
  // unknown number of tokens may be the other. Beside none, any number may be.
  if (input === undefined || output === undefined) {
    const hasCounts = (input ?? output ?? inputDetails ?? outputDetails) !== undefined;
    for (const [name, value] of fields) {
      const mayBeCount = !hasCounts ||
        /^(?!.*_details\.).*(token|input|output|prompt|completion)/.test(name);
      if (mayBeCount && !KNOWN.has(name) && countOf(value)) unread.push(name);
    }
  }
  const { model, provider, unread: unreadBefore }: Record<string, unknown> = Object(sent);
  const allUnread = [...new Set([unreadBefore, unread].flat().map(nameOf))]
    .filter((name) => name !== undefined).slice(0, MAX_UNREAD);
  return definedOnly({
    input_tokens: input,
    output_tokens: output,
    total_tokens: total,
    model: nameOf(model),
    provider: nameOf(provider),
    input_details: inputDetails,
    output_details: outputDetails,
    unread: allUnread.length > 0 ? allUnread : undefined,
  }) ?? {};
}

function within(objects: string[], ...names: string[]): string[] {
  return objects.flatMap((object) => names.map((name) => `${object}.${name}`));
}

/** Each value under its dotted path, as in `prompt_tokens_details.cached_tokens`. */
function* flatten(value: unknown, path: string[] = []): Generator<[string, unknown]> {
  if (value === null || value === undefined) return;
  if (typeof value !== "object") return yield [path.join(".") || "usage", value];
  if (path.length === MAX_DEPTH) return;
  for (const [key, member] of Object.entries(value).slice(0, MAX_FIELDS)) {
    // Gemini lists `{modality, tokenCount}`, and Bedrock `{ttl, inputTokens}`.
    const isItem = Array.isArray(value) && member instanceof Object;
    const { modality, ttl, ...counts } = isItem ? member : {} as Record<string, unknown>;
    const label = nameOf(modality ?? ttl)?.toLowerCase();
    if (label) yield* flatten(Object.values(counts)[0], [...path, label]);
    else yield* flatten(member, [...path, snakeCase(key.slice(0, MAX_NAME_CHARS))]);
  }
}

function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z\d])/g, "_").toLowerCase();
}

function countOf(value: unknown): number | undefined {
  // Protobuf's JSON writes a 64-bit count as text.
  const count = typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;
  const isCount = typeof count === "number" && count >= 0 && count <= Number.MAX_SAFE_INTEGER;
  return isCount ? count : undefined;
}

function nameOf(value: unknown): string | undefined {
  return typeof value === "string" ? value.slice(0, MAX_NAME_CHARS) : undefined;
}

function sum(...counts: (number | undefined)[]): number | undefined {
  const given = counts.filter((count) => count !== undefined);
  if (given.length === 0) return undefined;
  return Math.min(given.reduce((a, b) => a + b), Number.MAX_SAFE_INTEGER);
}

/** Unset if no field is left. */
function definedOnly<Fields extends object>(fields: Fields): Fields | undefined {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) as Fields : undefined;
}
