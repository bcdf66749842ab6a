import type { Conversation, History, TurnResult, TurnUsage } from "../backend.ts";
import type { ResultMessage, Usage } from "./messages.ts";

/** Counts what one turn spends, and the size it leaves its conversation at. */
export class Meter {
  conversationId: string | undefined;
  model: string | undefined;

  /** The conversation's total before this turn. Not known of somebody's latest conversation. */
  readonly #totalBeforeUsd: number | undefined;
  #totalUsd: number | undefined;
  #itemisedUsd = 0;
  #tokens: TurnUsage | undefined;
  readonly #contextTokensBefore: number;
  #lastRequest: Usage | undefined;

  constructor(history: History) {
    const before = "conversation" in history ? history.conversation : undefined;
    this.#totalBeforeUsd = history.kind === "fresh" ? 0 : before?.reportedCostUsd;
    this.#contextTokensBefore = before?.contextTokens ?? 0;
  }

  get hasRequests(): boolean {
    return this.#lastRequest !== undefined;
  }

  beginRequest(usage: Usage = {}): void {
    this.#lastRequest = usage;
  }

  /** A request's first figures are provisional, and the final ones may name only some counts. */
  correctRequest(usage: Usage): void {
    const counted = Object.entries(usage).filter(([, tokens]) => tokens);
    this.#lastRequest = { ...this.#lastRequest, ...Object.fromEntries(counted) };
  }

  addResult(result: ResultMessage): void {
    this.#totalUsd = result.total_cost_usd ?? this.#totalUsd;
    // Unlike `usage`, these figures include the subagents.
    const models = result.model_usage_since_last_result;
    if (!models) return this.#addTokens(result.usage ?? {});
    for (const model of Object.values(models)) {
      this.#itemisedUsd += model.costUSD ?? 0;
      this.#addTokens({
        input_tokens: model.inputTokens,
        output_tokens: model.outputTokens,
        cache_read_input_tokens: model.cacheReadInputTokens,
        cache_creation_input_tokens: model.cacheCreationInputTokens,
      });
    }
  }

  conversation(): Conversation | undefined {
    const reportedCostUsd = this.#totalUsd ?? (this.hasRequests ? this.#totalBeforeUsd : undefined);
    if (this.conversationId === undefined || reportedCostUsd === undefined) return undefined;
    const contextTokens = this.#lastRequest
      ? Object.values(this.#lastRequest).reduce((sum: number, tokens) => sum + (tokens ?? 0), 0)
      : this.#contextTokensBefore;
    return { id: this.conversationId, reportedCostUsd, contextTokens };
  }

  reading(): Pick<TurnResult, "costUsd" | "conversation" | "usage"> {
    // Only the total holds what a killed turn spent; only the items survive a total that was lost.
    const growthUsd = (this.#totalUsd ?? 0) - (this.#totalBeforeUsd ?? Infinity);
    return {
      // Rounding takes off the dust that subtracting leaves.
      costUsd: Number(Math.max(growthUsd, this.#itemisedUsd).toFixed(10)),
      conversation: this.conversation(),
      usage: this.#tokens,
    };
  }

  #addTokens(usage: Usage): void {
    const sum = this.#tokens;
    this.#tokens = {
      model: this.model,
      inputTokens: (sum?.inputTokens ?? 0) + (usage.input_tokens ?? 0),
      outputTokens: (sum?.outputTokens ?? 0) + (usage.output_tokens ?? 0),
      cacheReadTokens: (sum?.cacheReadTokens ?? 0) + (usage.cache_read_input_tokens ?? 0),
      cacheWriteTokens: (sum?.cacheWriteTokens ?? 0) + (usage.cache_creation_input_tokens ?? 0),
    };
  }
}
