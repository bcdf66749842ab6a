// A span's tokens and cost, from the attributes of the instrumentations that are in use.

import { type JsonObject, numberOf } from "../../base/json.ts";
import { integerOf } from "./attributes.ts";

/** The attribute names for each count. The first that a span has is used. */
const INPUT = [
  "gen_ai.usage.input_tokens",
  "gen_ai.usage.prompt_tokens",
  "llm.token_count.prompt",
  "ai.usage.inputTokens",
  "ai.usage.promptTokens",
  "ai.usage.tokens",
];
const OUTPUT = [
  "gen_ai.usage.output_tokens",
  "gen_ai.usage.completion_tokens",
  "llm.token_count.completion",
  "ai.usage.outputTokens",
  "ai.usage.completionTokens",
];
const INPUT_DETAILS = {
  cache_read: [
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
  ],
  cache_write: [
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
  ],
  audio: ["gen_ai.usage.audio.input_tokens", "llm.token_count.prompt_details.audio"],
  image: ["gen_ai.usage.image.input_tokens", "llm.token_count.prompt_details.image"],
};
const OUTPUT_DETAILS = {
  reasoning: [
    "gen_ai.usage.reasoning.output_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.outputTokenDetails.reasoningTokens",
    "ai.usage.reasoningTokens",
  ],
  audio: ["gen_ai.usage.audio.output_tokens", "llm.token_count.completion_details.audio"],
  image: ["gen_ai.usage.image.output_tokens"],
};

/** OpenLLMetry for JavaScript passes on Anthropic's own count, which leaves the cache out. */
const INPUT_WITHOUT_CACHE = /^@traceloop\/instrumentation-(anthropic|bedrock)$/;
/** The sender's own price allows for what its counts leave out, such as a cache entry's lifetime. */
const CLAUDE_CODE = "com.anthropic.claude_code.tracing";

/** `sender` is the name of the instrumentation. In `usage`, the input includes the cached tokens. */
export function spendOf(
  all: JsonObject,
  sender: string,
): { usage?: JsonObject; cost?: JsonObject } {
  // These repeat their children. So does an agent's span, which a trace's sum allows for.
  if (all["ai.operationId"] === "ai.embed" || all["ai.operationId"] === "ai.embedMany") return {};
  const tokens = (names: string[]) => {
    const count = names.map((name) => integerOf(all[name])).find((one) => one !== undefined);
    return count === undefined ? undefined : Number(count);
  };
  const details = (table: Record<string, string[]>) => {
    const sent = Object.entries(table).map(([part, names]) => [part, tokens(names)] as const)
      .filter(([, count]) => count !== undefined);
    return sent.length > 0 ? Object.fromEntries(sent) : undefined;
  };
  const [input, output, inputDetails] = [tokens(INPUT), tokens(OUTPUT), details(INPUT_DETAILS)];
  if ((input ?? output ?? inputDetails) === undefined) return {};
  const cached = (inputDetails?.cache_read ?? 0) + (inputDetails?.cache_write ?? 0);
  const isCacheApart = INPUT_WITHOUT_CACHE.test(sender) || (input ?? 0) < cached;
  const ownUsd = sender === CLAUDE_CODE ? numberOf(all.cost_usd) : undefined;
  return {
    usage: {
      input_tokens: isCacheApart ? (input ?? 0) + cached : input,
      output_tokens: output,
      input_details: inputDetails,
      output_details: details(OUTPUT_DETAILS),
    },
    cost: ownUsd ? { total_cost: Number(ownUsd) } : undefined,
  };
}
