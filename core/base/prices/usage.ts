import * as z from "zod";

const Tokens = z.number().min(0).max(Number.MAX_SAFE_INTEGER).nullish();
const Name = z.string().max(1024).nullish();

/** What a model was asked for and gave, as workers and spans report it. */
export const Usage = z.object({
  input_tokens: Tokens,
  output_tokens: Tokens,
  total_tokens: Tokens,
  model: Name,
  provider: Name,
  input_details: z.object({
    text: Tokens,
    cache_read: Tokens,
    cache_write: Tokens,
    cache_write_5m: Tokens,
    cache_write_1h: Tokens,
    audio: Tokens,
    image: Tokens,
  }).nullish(),
  output_details: z.object({ text: Tokens, reasoning: Tokens, audio: Tokens, image: Tokens })
    .nullish(),
}).meta({ id: "Usage" });

export type Usage = z.infer<typeof Usage>;

export function hasTokens(usage: Usage): boolean {
  const details = Object.values({ ...usage.input_details }).concat(
    Object.values({ ...usage.output_details }),
  );
  return [usage.input_tokens, usage.output_tokens, usage.total_tokens, ...details].some(Boolean);
}

export const USAGE_DETAILS = ["input_details", "output_details"] as const;
