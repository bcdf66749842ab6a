import type { Prices } from "../../../base/prices/prices.ts";
import type { Usage } from "./messages.ts";

/** Output is counted only as a request ends, so until then it is guessed from its length. */
const CHARS_PER_TOKEN = 4;
/** Each new guess costs a commit. */
const GUESS_STEP_TOKENS = 500;
/** No book lists this name, so it is priced as the newest Opus. */
const MODEL_IF_UNKNOWN = "claude-opus-99";

interface Request {
  model?: string;
  usage: Usage;
  writtenChars: number;
  isCounted: boolean;
  costUsd: number;
}

/** The cost of some requests by the price book, used until the CLI reports their real cost. */
export class Estimate {
  /** The model whose rates were used in place of a request's own. */
  pricedAs: string | undefined;

  readonly #prices: Prices;
  readonly #requests = new Map<string, Request>();
  readonly #changed = new Set<Request>();
  #costUsd = 0;

  constructor(prices: Prices) {
    this.#prices = prices;
  }

  get usages(): Usage[] {
    return [...this.#requests.values()].map(usageOf);
  }

  /** A request that is known already is left as it is. */
  begin(id: string, model: string | undefined, usage: Usage): void {
    if (this.#requests.has(id)) return;
    const request = { model, usage, writtenChars: 0, isCounted: false, costUsd: 0 };
    this.#requests.set(id, request);
    this.#changed.add(request);
  }

  write(id: string, chars: number): void {
    const request = this.#requests.get(id);
    if (!request) return;
    const before = guessedTokens(request);
    request.writtenChars += chars;
    if (guessedTokens(request) !== before) this.#changed.add(request);
  }

  /** `usage` is the request's final count. */
  count(id: string, usage: Usage): void {
    const request = this.#requests.get(id);
    if (request) this.#changed.add(Object.assign(request, { usage, isCounted: true }));
  }

  async costUsd(): Promise<number> {
    for (const request of this.#changed) {
      this.#changed.delete(request);
      const usage = priceable(usageOf(request));
      const cost = await this.#prices.costOf({ ...usage, model: request.model }) ??
        await this.#prices.costOf({ ...usage, model: MODEL_IF_UNKNOWN });
      const costUsd = cost?.total_cost ?? 0;
      this.#costUsd += costUsd - request.costUsd;
      request.costUsd = costUsd;
      this.pricedAs ??= cost?.priced_as;
    }
    return this.#costUsd;
  }
}

/** The tokens that a request was sent, cached or not. */
export function promptTokensOf(usage: Usage): number {
  return (usage.input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0) +
    (usage.cache_creation_input_tokens ?? 0);
}

function guessedTokens({ writtenChars }: Request): number {
  return Math.floor(writtenChars / CHARS_PER_TOKEN / GUESS_STEP_TOKENS) * GUESS_STEP_TOKENS;
}

function usageOf(request: Request): Usage {
  const { usage, isCounted } = request;
  if (isCounted) return usage;
  return { ...usage, output_tokens: Math.max(usage.output_tokens ?? 0, guessedTokens(request)) };
}

function priceable(usage: Usage) {
  return {
    input_tokens: promptTokensOf(usage),
    output_tokens: usage.output_tokens,
    input_details: {
      cache_read: usage.cache_read_input_tokens,
      cache_write: usage.cache_creation_input_tokens,
      cache_write_1h: usage.cache_creation?.ephemeral_1h_input_tokens,
    },
  };
}
