import type { ModelPrice } from "@pydantic/genai-prices";
import { BoundedCache } from "../bounded_cache.ts";
import { type Clock, systemClock } from "../clock.ts";
import type { PriceBook, Rates } from "./price_book.ts";
import { hasTokens, roundUsd, type Spend, type Usage } from "./usage.ts";

const BUILT_IN_BOOK = "genai-prices";
/** Some listed prices change on a date, and some with the time of day. */
const LOOKUP_LIFE_MS = 60_000;
/** No book lists this name, so it is priced as the newest Opus. */
const MODEL_IF_UNKNOWN = "claude-opus-99";

export type Cost = {
  currency: "USD";
  input_cost: number;
  output_cost: number;
  total_cost: number;
  price_book: string;
  is_estimated: boolean;
  /** Set when no book has the model: the newest of its family, whose rates were used. */
  priced_as?: string;
};

/** Prices usage by the operator's book, and failing that by the built-in one. */
export class Prices {
  readonly #book: PriceBook | undefined;
  readonly #clock: Clock;
  readonly #builtIn = new BoundedCache<ModelPrice | undefined>(1000);
  readonly #relatives = new BoundedCache<string | undefined>(1000);

  constructor(book?: PriceBook, clock: Clock = systemClock) {
    this.#book = book;
    this.#clock = clock;
  }

  /** Unset, never 0, for a model that has no price and no relative with one. */
  async costOf(usage: Usage): Promise<Cost | undefined> {
    // A total alone does not say at which rates it bills, and nor does a count that was not read.
    const hasOnlyThose = (usage.total_tokens || usage.unread) &&
      !hasTokens({ ...usage, total_tokens: 0 });
    if (!usage.model || hasOnlyThose) return undefined;
    const listed = await this.#costAs(usage.model, usage);
    if (listed) return listed;
    const relative = await this.#newestRelative(usage.model, usage.provider?.toLowerCase());
    const guessed = relative === undefined ? undefined : await this.#costAs(relative, usage);
    return guessed && { ...guessed, priced_as: relative };
  }

  /**
   * What a run is charged for these tokens. No token passes a budget for free, so a model with no
   * price is taken to be a dear one, and a total with no parts is taken to be output.
   */
  async chargeFor(usage: Usage): Promise<Cost | undefined> {
    const hasParts = hasTokens({ ...usage, total_tokens: 0 });
    const parted = hasParts ? usage : { ...usage, output_tokens: usage.total_tokens };
    const cost = await this.costOf(parted);
    if (cost || !hasTokens(usage)) return cost;
    return await this.costOf({ ...parted, model: MODEL_IF_UNKNOWN, provider: undefined });
  }

  /** What a step's usage charges its run. */
  async spendOf(usage: Usage): Promise<Spend> {
    const { total_cost: costUsd, priced_as: pricedAs } = await this.chargeFor(usage) ?? {};
    return {
      usage,
      costUsd,
      pricedAs,
      isCostEstimated: pricedAs !== undefined,
      unpricedModel: usage.unread && (usage.model ?? ""),
    };
  }

  async #costAs(model: string, usage: Usage): Promise<Cost | undefined> {
    const provider = usage.provider?.toLowerCase();
    const names = spellingsOf(model);
    const book = this.#book;
    const tables = this.#ownTables(provider);
    const own = names.flatMap((name) => tables.map((table) => table.get(name))).find(Boolean);
    if (book && own) return priced(usage, own, book.id);
    // The library takes 18 MB, so a daemon that prices nothing never loads it.
    const { calcPrice } = await import("@pydantic/genai-prices");
    const nowMs = this.#clock.nowMs();
    const key = `${Math.floor(nowMs / LOOKUP_LIFE_MS)} ${provider} ${model}`;
    const listed = this.#builtIn.get(key, () => {
      const timestamp = new Date(nowMs);
      for (const name of names) {
        const found = calcPrice({}, name, { providerId: provider, timestamp }) ??
          calcPrice({}, name, { timestamp });
        if (found) return found.model_price;
      }
    });
    // Some listed models bill by the minute or the image.
    if (listed?.input_mtok === undefined) return undefined;
    return priced(usage, ratesOf(listed, promptTokensOf(usage)), BUILT_IN_BOOK);
  }

  async #newestRelative(model: string, provider: string | undefined): Promise<string | undefined> {
    const { findProvider } = await import("@pydantic/genai-prices");
    return this.#relatives.get(`${provider} ${model}`, () => {
      const name = plainNameOf(model);
      const own = this.#ownTables(provider).flatMap((table) => [...table.keys()]);
      const builtIn = findProvider({ modelId: name })?.models.map(({ id }) => id) ?? [];
      return newestOfFamily(name, [...own, ...builtIn]);
    });
  }

  #ownTables(provider = ""): Map<string, Rates>[] {
    return [this.#book?.providers?.get(provider), this.#book?.models].filter((table) => !!table);
  }
}

/** The name as given, then with less and less around it. */
function spellingsOf(model: string): string[] {
  const name = model.trim().toLowerCase();
  const bare = name.slice(name.lastIndexOf("/") + 1);
  return [...new Set([name, bare, undated(name), undated(bare), plainNameOf(name)])];
}

/** Without a vendor, a date, Claude Code's `[1m]`, or Bedrock's `us.anthropic.` and `-v1:0`. */
function plainNameOf(model: string): string {
  const name = model.trim().toLowerCase();
  return undated(
    name.slice(name.lastIndexOf("/") + 1).replace(/^([a-z]+\.)+|(-v\d+:\d+)?(\[1m\])?$/g, ""),
  );
}

function undated(name: string): string {
  return name.replace(/[-@](\d{8}|\d{4}-\d\d-\d\d)$/, "");
}

/** A long prompt may bill at higher rates, and what was cached is part of its length. */
function promptTokensOf(usage: Usage): number {
  return tokensOf(inputParts(usage, { input: 0, output: 0 }));
}

function ratesOf(listed: ModelPrice, inputTokens: number): Rates {
  const rate = (name: string) => {
    const price = listed[`${name}_mtok`];
    if (typeof price !== "object") return price;
    return price.tiers.findLast(({ start }) => inputTokens > start)?.price ?? price.base;
  };
  return {
    input: rate("input") ?? 0,
    // A model that only draws or speaks lists no rate for text.
    output: rate("output") ?? rate("output_image") ?? rate("output_audio") ?? 0,
    cache_read: rate("cache_read"),
    cache_write: rate("cache_write"),
    cache_write_1h: rate("cache_write_1h"),
    reasoning: rate("output_reasoning"),
    input_audio: rate("input_audio"),
    input_image: rate("input_image"),
    output_audio: rate("output_audio"),
    output_image: rate("output_image"),
  };
}

function priced(usage: Usage, rates: Rates, bookId: string): Cost {
  const inputUsd = usdOf(inputParts(usage, rates));
  const outputUsd = usdOf(outputParts(usage, rates));
  return {
    currency: "USD",
    input_cost: roundUsd(inputUsd),
    output_cost: roundUsd(outputUsd),
    total_cost: roundUsd(inputUsd + outputUsd),
    price_book: bookId,
    is_estimated: true,
  };
}

type Part = [tokens: number, rate: number];

function inputParts({ input_tokens: total, input_details: details }: Usage, rates: Rates): Part[] {
  const short = details?.cache_write_5m ?? 0;
  const long = details?.cache_write_1h ?? 0;
  const writeRate = rates.cache_write ?? rates.input;
  const cached: Part[] = [
    [details?.cache_read ?? 0, rates.cache_read ?? rates.input],
    // The two lifetimes break cache_write down, so only what they leave of it is billed as such.
    [Math.max(0, (details?.cache_write ?? 0) - short - long), writeRate],
    [short, rates.cache_write_5m ?? writeRate],
    [long, rates.cache_write_1h ?? writeRate],
  ];
  const media: Part[] = [
    [details?.audio ?? 0, rates.input_audio ?? rates.input],
    [details?.image ?? 0, rates.input_image ?? rates.input],
  ];
  const text = details?.text ??
    Math.max(0, plainTokens(total ?? 0, tokensOf(cached)) - tokensOf(media));
  return [[text, rates.input], ...media, ...cached];
}

function outputParts(
  { output_tokens: total, output_details: details }: Usage,
  rates: Rates,
): Part[] {
  const reasoning = details?.reasoning ?? 0;
  const media: Part[] = [
    [details?.audio ?? 0, rates.output_audio ?? rates.output],
    [details?.image ?? 0, rates.output_image ?? rates.output],
  ];
  const words = typeof total === "number" ? Math.max(0, total - tokensOf(media)) : undefined;
  if (rates.reasoning === undefined) {
    return [[words ?? (details?.text ?? 0) + reasoning, rates.output], ...media];
  }
  const text = details?.text ?? plainTokens(words ?? 0, reasoning);
  return [[text, rates.output], [reasoning, rates.reasoning], ...media];
}

/** Some providers count the `special` tokens within `total`, and others beside it. */
function plainTokens(total: number, special: number): number {
  return total >= special ? total - special : total;
}

function tokensOf(parts: Part[]): number {
  return parts.reduce((sum, [tokens]) => sum + tokens, 0);
}

function usdOf(parts: Part[]): number {
  return parts.reduce((sum, [tokens, rate]) => sum + tokens * rate, 0) / 1e6;
}

/** Words that say how a version was released, and not which model it is. */
const RELEASE_WORDS = ["latest", "preview"];

/**
 * The one of `names` that has the model's family and the highest version. The first wins a tie.
 * A family is a name without its version: `claude-sonnet-5-6` is a `claude sonnet`.
 */
function newestOfFamily(model: string, names: string[]): string | undefined {
  const { family, version } = partsOf(model);
  if (version.length === 0) return undefined;
  return names.map((name) => ({ name, ...partsOf(name) }))
    .filter((other) => other.family === family)
    .toSorted((a, b) => b.version.localeCompare(a.version, "en", { numeric: true }))[0]?.name;
}

function partsOf(model: string): { family: string; version: string } {
  const words = model.split(/[-.]/).filter((word) => !RELEASE_WORDS.includes(word));
  return {
    family: words.filter((word) => !/^\d+$/.test(word)).join(" "),
    // A longer number is a date.
    version: words.filter((word) => /^\d{1,2}$/.test(word)).join("."),
  };
}
