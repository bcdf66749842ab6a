import type { ModelPrice } from "@pydantic/genai-prices";
import { BoundedCache } from "../bounded_cache.ts";
import type { Spend } from "../engine/attempts.ts";
import type { PriceBook, Rates } from "./price_book.ts";
import { hasTokens, type Usage } from "./usage.ts";

const BUILT_IN_BOOK = "genai-prices";

export type Cost = {
  currency: "USD";
  input_cost: number;
  output_cost: number;
  total_cost: number;
  price_book: string;
  is_estimated: boolean;
};

/** Prices usage by the operator's book, and failing that by the built-in one. */
export class Prices {
  readonly #book: PriceBook | undefined;
  readonly #builtIn = new BoundedCache<ModelPrice | undefined>(1000);

  constructor(book?: PriceBook) {
    this.#book = book;
  }

  /** Unset, never 0, for a model that has no price. */
  async costOf(usage: Usage): Promise<Cost | undefined> {
    // A total alone does not say at which rates it bills.
    if (!usage.model || (usage.total_tokens && !hasTokens({ ...usage, total_tokens: 0 }))) {
      return undefined;
    }
    const provider = usage.provider?.toLowerCase();
    const names = spellingsOf(usage.model);
    const book = this.#book;
    const tables = [book?.providers?.get(provider ?? ""), book?.models];
    const own = names.flatMap((name) => tables.map((table) => table?.get(name))).find(Boolean);
    if (book && own) return priced(usage, own, book.id);
    // The library takes 18 MB, so a daemon that prices nothing never loads it.
    const { calcPrice } = await import("@pydantic/genai-prices");
    const listed = this.#builtIn.get(`${provider} ${usage.model}`, () => {
      for (const name of names) {
        const found = calcPrice({}, name, { providerId: provider }) ?? calcPrice({}, name);
        if (found) return found.model_price;
      }
    });
    // Some listed models bill by the minute or the image.
    if (listed?.input_mtok === undefined) return undefined;
    return priced(usage, ratesOf(listed, usage.input_tokens ?? 0), BUILT_IN_BOOK);
  }

  /** What a step's usage charges its run. */
  async spendOf(usage: Usage): Promise<Spend> {
    const costUsd = (await this.costOf(usage))?.total_cost;
    const isUnpriced = costUsd === undefined && hasTokens(usage);
    return { usage, costUsd, unpricedModel: isUnpriced ? usage.model ?? "" : undefined };
  }
}

/** The name, then without its vendor and its date. */
function spellingsOf(model: string): string[] {
  const name = model.trim().toLowerCase();
  const bare = name.slice(name.lastIndexOf("/") + 1);
  const undated = (text: string) => text.replace(/[-@](\d{8}|\d{4}-\d\d-\d\d)$/, "");
  return [...new Set([name, bare, undated(name), undated(bare)])];
}

function ratesOf(listed: ModelPrice, inputTokens: number): Rates {
  const rate = (name: string) => {
    const price = listed[`${name}_mtok`];
    if (typeof price !== "object") return price;
    return price.tiers.findLast(({ start }) => inputTokens > start)?.price ?? price.base;
  };
  return {
    input: rate("input") ?? 0,
    output: rate("output") ?? 0,
    cache_read: rate("cache_read"),
    cache_write: rate("cache_write"),
    cache_write_1h: rate("cache_write_1h"),
  };
}

function priced(usage: Usage, rates: Rates, bookId: string): Cost {
  const {
    cache_read: read,
    cache_write: write,
    cache_write_5m: short,
    cache_write_1h: long,
    text,
  } = usage.input_details ?? {};
  const writeRate = rates.cache_write ?? rates.input;
  const cached: Part[] = [
    [read ?? 0, rates.cache_read ?? rates.input],
    // The two lifetimes break cache_write down, so only what they leave of it is billed as such.
    [Math.max(0, (write ?? 0) - (short ?? 0) - (long ?? 0)), writeRate],
    [short ?? 0, rates.cache_write_5m ?? writeRate],
    [long ?? 0, rates.cache_write_1h ?? writeRate],
  ];
  const input = bill(usage.input_tokens ?? 0, text, rates.input, cached);
  const details = usage.output_details;
  const output = rates.reasoning === undefined
    ? bill(
      usage.output_tokens ?? (details?.text ?? 0) + (details?.reasoning ?? 0),
      undefined,
      rates.output,
      [],
    )
    : bill(usage.output_tokens ?? 0, details?.text, rates.output, [[
      details?.reasoning ?? 0,
      rates.reasoning,
    ]]);
  return {
    currency: "USD",
    input_cost: rounded(input),
    output_cost: rounded(output),
    total_cost: rounded(input + output),
    price_book: bookId,
    is_estimated: true,
  };
}

type Part = [tokens: number, rate: number];

/** Some providers count the special `parts` within `total`, and others beside it. */
function bill(
  total: number,
  plain: number | null | undefined,
  plainRate: number,
  parts: Part[],
): number {
  const special = parts.reduce((sum, [tokens]) => sum + tokens, 0);
  const plainTokens = plain ?? (total >= special ? total - special : total);
  return parts.reduce((sum, [tokens, rate]) => sum + tokens * rate, plainTokens * plainRate) / 1e6;
}

function rounded(usd: number): number {
  return Number(usd.toFixed(10));
}
