import type { Prices } from "../../../base/prices/prices.ts";
import { roundUsd } from "../../../base/prices/usage.ts";
import type { Conversation, Spending, Turn, TurnUsage } from "../backend.ts";
import type { Usage } from "./messages.ts";

/** Counts what one turn spends. pi prices each request, at 0 if it has no price, and keeps no total. */
export class Meter {
  conversationId: string | undefined;
  model: string | undefined;
  /** The latest usage of the request in flight. It is charged if the turn is stopped. */
  unfinished: Usage | undefined;

  readonly #cwd: string;
  readonly #finished: Usage[] = [];
  #finishedUsd = 0;
  readonly #prices: Prices;
  /** The requests that pi gave no price, until they have ours. */
  readonly #unpriced: Usage[] = [];
  #estimate: Pick<Spending, "isCostEstimated" | "pricedAs"> = {};
  #hasReplied = false;

  constructor({ cwd }: Turn, prices: Prices) {
    this.#prices = prices;
    this.#cwd = cwd;
  }

  finishRequest(usage: Usage | undefined): void {
    this.add(usage ?? {});
    this.unfinished = undefined;
    this.#hasReplied = true;
  }

  /** Also for what is spent beside the replies: on compaction, cache warming and sub-agents. */
  add(usage: Usage | undefined): void {
    if (!usage) return;
    this.#finished.push(usage);
    if (usage.cost?.total) this.#finishedUsd += usage.cost.total;
    else if (usage.input || usage.output || usage.cacheRead) this.#unpriced.push(usage);
  }

  async costUsd(): Promise<number> {
    for (const { input = 0, output, cacheRead = 0, cacheWrite = 0 } of this.#unpriced.splice(0)) {
      const cost = await this.#prices.chargeFor({
        model: this.model,
        input_tokens: input + cacheRead + cacheWrite,
        output_tokens: output,
        input_details: { cache_read: cacheRead, cache_write: cacheWrite },
      });
      if (!cost?.total_cost) continue;
      this.#finishedUsd += cost.total_cost;
      this.#estimate = { isCostEstimated: true, pricedAs: cost.priced_as };
    }
    return this.knownUsd;
  }

  /** Without the requests that are yet to be priced. */
  get knownUsd(): number {
    return roundUsd(this.#finishedUsd + (this.unfinished?.cost?.total ?? 0));
  }

  async reading(): Promise<Spending> {
    const costUsd = await this.costUsd();
    return {
      costUsd,
      ...this.#estimate,
      conversation: this.#conversation(),
      usage: this.#tokens(),
    };
  }

  /** Until a request has ended, pi may not have saved it. */
  #conversation(): Conversation | undefined {
    const id = this.conversationId;
    if (id === undefined || !this.#hasReplied) return undefined;
    return { id, backend: "pi", cwd: this.#cwd, reportedCostUsd: 0, contextTokens: 0 };
  }

  #tokens(): TurnUsage | undefined {
    if (this.#finished.length === 0 && !this.unfinished) return undefined;
    return {
      model: this.model,
      inputTokens: this.#sum((usage) => usage.input),
      outputTokens: this.#sum((usage) => usage.output),
      cacheReadTokens: this.#sum((usage) => usage.cacheRead),
      cacheWriteTokens: this.#sum((usage) => usage.cacheWrite),
    };
  }

  #sum(figure: (usage: Usage) => number | undefined): number {
    return [...this.#finished, this.unfinished ?? {}]
      .reduce((sum, usage) => sum + (figure(usage) ?? 0), 0);
  }
}
