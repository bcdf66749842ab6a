import * as z from "zod";
import type { JsonObject } from "../json.ts";
import { readUsage } from "./provider_usage.ts";

const Tokens = z.number().min(0).max(Number.MAX_SAFE_INTEGER).nullish();
const Name = z.string().max(1024).nullish();

/** What a model was asked for and gave. `input_tokens` includes the cached ones. */
export const StoredUsage = z.object({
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
  unread: z.array(z.string()).optional()
    .describe(
      "The fields that were sent with a count which could not be read, and so has no price",
    ),
}).meta({ id: "Usage" });

/** As workers and spans report it: in that shape, or in a provider's own. It is never refused. */
export const Usage = z.preprocess(readUsage, StoredUsage);

export type Usage = z.infer<typeof StoredUsage>;

/** What one attempt cost. */
export interface Charge {
  /** Unset when the usage has no count that could be read. */
  costUsd?: number;
  usage?: JsonObject;
  /** Its model had no price, or its agent CLI has not reported a total. */
  isCostEstimated?: boolean;
  /** The model whose rates were used in place of its own. */
  pricedAs?: string;
}

export interface Spend extends Charge {
  /** Set when a count of this model's tokens could not be read, and so could not be priced. */
  unpricedModel?: string;
}

/** Every cost and sum is kept to ten places, so that a sum of many small costs stays exact. */
export function roundUsd(usd: number): number {
  return Number(usd.toFixed(10));
}

export function hasTokens(usage: Usage): boolean {
  const details = Object.values({ ...usage.input_details }).concat(
    Object.values({ ...usage.output_details }),
  );
  return [usage.input_tokens, usage.output_tokens, usage.total_tokens, ...details].some(Boolean);
}

export const USAGE_DETAILS = ["input_details", "output_details"] as const;
