// What one turn of an ACP agent spends. The protocol requires an agent to report nothing, so the
// best of three measures is used:
//
// 1. Dollars, which come as the conversation's running total.
// 2. A prompt's tokens, which come as it ends, at the price book's rates.
// 3. Tokens guessed from the text that has passed, until either of those arrives.

import type { Prices } from "../../../base/prices/prices.ts";
import { roundUsd } from "../../../base/prices/usage.ts";
import type { Conversation, History, Spending, TurnUsage } from "../backend.ts";
import { CHARS_PER_TOKEN, GUESS_STEP_TOKENS } from "../estimates.ts";
import type { Usage } from "./messages.ts";

/** The requests that one prompt has caused. */
type Tally = Omit<TurnUsage, "model"> & { requests: number };

const NOTHING: Tally = {
  requests: 0,
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
};

/**
 * The protocol leaves open whether a prompt's tokens include those of earlier prompts. These agents,
 * by the names that they give, count on from the start of their process.
 */
const REPORT_RUNNING_TOTALS = ["Copilot", "hermes-agent"];

export class Meter {
  conversation: Pick<Conversation, "id" | "backend" | "command"> | undefined;
  model: string | undefined;
  agentName = "";

  readonly #prices: Prices;
  readonly #countsOnlyLastRequest: boolean;
  /** Unset for a conversation that we have not seen before. */
  #totalUsd: number | undefined;
  /** What earlier turns were charged by estimate, and the next total will include. */
  #prepaidUsd: number;
  #reportedUsd = 0;
  #contextTokens: number;
  #cachedTokens: number;
  #unguessedChars = 0;

  #lastReported = NOTHING;
  #ended = NOTHING;
  #current = NOTHING;
  /** The part of all those that the reported dollars pay for. */
  #paid = NOTHING;
  /** Whether dollars have come since the last request began. */
  #isPaidUp = false;
  /** Whether the last total stood still, so that no later one will include what we estimate. */
  #isUnpriced = false;
  #estimate: { of: string; costUsd: number; pricedAs?: string } | undefined;

  constructor(history: History, prices: Prices, countsOnlyLastRequest = false) {
    const before = "conversation" in history ? history.conversation : undefined;
    this.#prices = prices;
    this.#countsOnlyLastRequest = countsOnlyLastRequest;
    this.#totalUsd = history.kind === "fresh" ? 0 : before?.reportedCostUsd;
    this.#prepaidUsd = before?.estimatedCostUsd ?? 0;
    this.#contextTokens = this.#cachedTokens = before?.contextTokens ?? 0;
  }

  /** A prompt or a tool's output, which the next request will send. */
  addInput(chars: number): void {
    this.#contextTokens += Math.ceil(chars / CHARS_PER_TOKEN);
  }

  /** We assume that what the request before it sent is read from the cache. */
  beginRequest(): void {
    const cacheReadTokens = Math.min(this.#cachedTokens, this.#contextTokens);
    const inputTokens = this.#contextTokens - cacheReadTokens;
    this.#current = sum(this.#current, { requests: 1, inputTokens, cacheReadTokens });
    this.#cachedTokens = this.#contextTokens;
    this.#isPaidUp = this.#isUnpriced = false;
  }

  addOutput(chars: number): void {
    this.addInput(chars);
    this.#unguessedChars += chars;
    const outputTokens = Math.floor(this.#unguessedChars / CHARS_PER_TOKEN);
    if (outputTokens < GUESS_STEP_TOKENS) return;
    this.#unguessedChars = 0;
    this.#current = sum(this.#current, { outputTokens });
  }

  /** What the guess missed, such as the agent's own instructions, was sent too. */
  setContext(tokens: number): void {
    const missed = Math.max(0, tokens - this.#contextTokens);
    if (this.#current.requests > 0 && !this.#isPaidUp) {
      this.#current = sum(this.#current, { inputTokens: missed });
      this.#cachedTokens += missed;
    }
    this.#contextTokens = tokens;
  }

  setTotal(totalUsd: number): void {
    const beforeUsd = this.#totalUsd ?? totalUsd;
    // A total that has fallen was begun again with this process.
    const growthUsd = totalUsd < beforeUsd ? totalUsd : totalUsd - beforeUsd;
    this.#totalUsd = totalUsd;
    // An agent says 0 for a model whose price it does not know.
    this.#isUnpriced = growthUsd === 0;
    if (this.#isUnpriced) return;
    this.#reportedUsd += Math.max(0, growthUsd - this.#prepaidUsd);
    this.#prepaidUsd = 0;
    this.#paid = sum(this.#ended, this.#current);
    this.#isPaidUp = true;
  }

  endPrompt(usage: Usage = {}): void {
    const requests = Math.max(1, this.#current.requests);
    const times = this.#countsOnlyLastRequest ? requests : 1;
    const tokens = this.#ofThisPrompt(tallyOf(usage));
    const counted = hasTokens(tokens) && { ...sum(NOTHING, tokens, times), requests };
    const rest = { outputTokens: Math.ceil(this.#unguessedChars / CHARS_PER_TOKEN) };
    this.#ended = sum(this.#ended, counted || sum(this.#current, rest));
    if (this.#isPaidUp) this.#paid = this.#ended;
    this.#current = NOTHING;
    this.#unguessedChars = 0;
    this.#isPaidUp = false;
  }

  async costUsd(): Promise<number> {
    return roundUsd(this.#reportedUsd + (await this.#estimated()).costUsd);
  }

  async reading(): Promise<Spending> {
    const { costUsd: estimatedUsd, pricedAs } = await this.#estimated();
    const { requests, ...tokens } = sum(this.#ended, this.#current);
    const prepaidUsd = this.#isUnpriced ? 0 : this.#prepaidUsd + estimatedUsd;
    return {
      costUsd: await this.costUsd(),
      ...estimatedUsd > 0 && { isCostEstimated: true, pricedAs },
      conversation: this.conversation && {
        ...this.conversation,
        reportedCostUsd: this.#totalUsd ?? 0,
        ...prepaidUsd > 0 && { estimatedCostUsd: prepaidUsd },
        contextTokens: this.#contextTokens,
      },
      usage: requests > 0 ? { model: this.model, ...tokens } : undefined,
    };
  }

  #ofThisPrompt(reported: Tally): Tally {
    if (!REPORT_RUNNING_TOTALS.includes(this.agentName) || !hasTokens(reported)) return reported;
    const growth = sum(reported, this.#lastReported, -1);
    this.#lastReported = reported;
    // A total that has fallen was begun again.
    return Object.values(growth).some((count) => count < 0) ? reported : growth;
  }

  /** The cost of the tokens that no dollars were reported for. */
  async #estimated(): Promise<{ costUsd: number; pricedAs?: string }> {
    const unpaid = sum(sum(this.#ended, this.#current), this.#paid, -1);
    const of = JSON.stringify(unpaid);
    if (of === JSON.stringify(NOTHING)) return { costUsd: 0 };
    if (this.#estimate?.of === of) return this.#estimate;
    // A long request may bill at higher rates, so the average one is priced and not their sum.
    const requests = Math.max(1, unpaid.requests);
    const each = sum(NOTHING, unpaid, 1 / requests);
    const usage = {
      input_tokens: each.inputTokens + each.cacheReadTokens + each.cacheWriteTokens,
      output_tokens: each.outputTokens,
      input_details: { cache_read: each.cacheReadTokens, cache_write: each.cacheWriteTokens },
    };
    const cost = await this.#prices.chargeFor({ ...usage, model: this.model });
    // What was paid for is a guess, which may be more than the count that replaced it.
    const costUsd = Math.max(0, cost?.total_cost ?? 0) * requests;
    this.#estimate = { of, costUsd, pricedAs: cost?.priced_as };
    return this.#estimate;
  }
}

function tallyOf(usage: Usage): Tally {
  const { inputTokens = 0, outputTokens = 0, totalTokens } = usage;
  const { cachedReadTokens: cacheReadTokens = 0, cachedWriteTokens: cacheWriteTokens = 0 } = usage;
  const cached = cacheReadTokens + cacheWriteTokens;
  // Some agents count the cache in the input too. Their parts then add up to more than their total.
  const isCacheInInput = inputTokens >= cached &&
    inputTokens + cached + outputTokens > (totalTokens || Infinity);
  const promptTokens = isCacheInInput ? inputTokens : inputTokens + cached;
  return {
    requests: 0,
    inputTokens: promptTokens - cached,
    // Some agents count reasoning only in the total.
    outputTokens: Math.max(outputTokens, (totalTokens ?? 0) - promptTokens),
    cacheReadTokens,
    cacheWriteTokens,
  };
}

function hasTokens(tally: Tally): boolean {
  return Object.values(tally).some((count) => count > 0);
}

function sum(tally: Tally, more: Partial<Tally>, times = 1): Tally {
  const total = { ...tally };
  for (const name of Object.keys(total) as (keyof Tally)[]) {
    total[name] += (more[name] ?? 0) * times;
  }
  return total;
}
