// What one turn of Claude Code spends.
//
// The CLI says so only in a `result`, as its conversation's running total. Until one comes, each
// request is priced from its tokens. If none comes, the estimate is charged and saved with the
// conversation, because the next total includes the same requests unless the CLI got SIGKILL.

import type { Prices } from "../../../base/prices/prices.ts";
import { roundUsd } from "../../../base/prices/usage.ts";
import type { Conversation, History, Spending, TurnUsage } from "../backend.ts";
import { CHARS_PER_TOKEN, GUESS_STEP_TOKENS } from "../estimates.ts";
import type {
  AssistantMessage,
  ResultMessage,
  StreamMessage,
  Usage,
  UserMessage,
} from "./messages.ts";

export type RequestStart = { id?: string; model?: string; usage?: Usage };

/** Counts what one turn spends, and the size it leaves its conversation at. */
export class Meter {
  conversationId: string | undefined;
  model: string | undefined;

  readonly #prices: Prices;
  readonly #before: Partial<Conversation>;
  #totalUsd: number | undefined;
  #itemisedUsd = 0;
  readonly #reportedUsages: Usage[] = [];
  /** The requests since the last result. */
  #unreported: Estimate;
  /** Earlier requests whose result gave no cost for each model. */
  readonly #unitemised: Estimate[] = [];
  /** The main agent's. */
  #lastRequest: { id: string; usage: Usage } | undefined;
  #requestCount = 0;

  constructor(history: History, prices: Prices) {
    this.#prices = prices;
    this.#unreported = new Estimate(prices);
    // With `branch_latest`, the conversation's earlier total is unknown.
    const initial = history.kind === "fresh" ? { reportedCostUsd: 0 } : {};
    this.#before = "conversation" in history ? history.conversation : initial;
  }

  beginRequest({ id, model, usage = {} }: RequestStart): void {
    this.#lastRequest = { id: id ?? this.#newId(), usage };
    this.#unreported.begin(this.#lastRequest.id, model ?? this.model, usage);
  }

  /** A request's first figures are provisional, and the final ones may name only some counts. */
  addStreamed({ usage, delta = {} }: StreamMessage["event"]): void {
    const request = this.#lastRequest;
    if (!request) return;
    const written = delta.text ?? delta.thinking ?? delta.partial_json ?? "";
    this.#unreported.write(request.id, written.length);
    if (!usage) return;
    const counted = Object.entries(usage).filter(([, tokens]) => tokens);
    request.usage = { ...request.usage, ...Object.fromEntries(counted) };
    this.#unreported.count(request.id, request.usage);
  }

  /** A sub-agent's requests are not streamed, and come with their provisional figures. */
  addSubagentMessage({ message }: AssistantMessage): void {
    const { id = this.#newId(), model, usage = {}, content } = message;
    this.#unreported.begin(id, model ?? this.model, usage);
    this.#unreported.write(id, JSON.stringify(content).length);
  }

  /** A sub-agent's last request is reported only in its tool's result. */
  addToolResult({ tool_use_result: result }: UserMessage): void {
    if (result?.agentId === undefined || !result.usage) return;
    this.#unreported.begin(this.#newId(), result.resolvedModel ?? this.model, result.usage);
  }

  addResult(result: ResultMessage): void {
    if (result.total_cost_usd === undefined) return;
    this.#totalUsd = result.total_cost_usd;
    // Unlike `usage`, these figures include the subagents.
    const models = result.model_usage_since_last_result;
    if (!models) {
      this.#reportedUsages.push(result.usage ?? {});
      this.#unitemised.push(this.#unreported);
    }
    this.#unreported = new Estimate(this.#prices);
    for (const model of Object.values(models ?? {})) {
      this.#itemisedUsd += model.costUSD ?? 0;
      this.#reportedUsages.push({
        input_tokens: model.inputTokens,
        output_tokens: model.outputTokens,
        cache_read_input_tokens: model.cacheReadInputTokens,
        cache_creation_input_tokens: model.cacheCreationInputTokens,
      });
    }
  }

  async costUsd(): Promise<number> {
    return roundUsd(await this.#reportedUsd() + await this.#unreported.costUsd());
  }

  async reading(): Promise<Spending> {
    const costUsd = await this.costUsd();
    const estimatedUsd = await this.#unreported.costUsd();
    return {
      costUsd,
      ...estimatedUsd > 0 && { isCostEstimated: true, pricedAs: this.#unreported.pricedAs },
      conversation: this.#conversation(estimatedUsd),
      usage: this.#tokens(),
    };
  }

  async #reportedUsd(): Promise<number> {
    if (this.#totalUsd === undefined) return 0;
    const { reportedCostUsd = Infinity, estimatedCostUsd = 0 } = this.#before;
    // Take the larger of two measures. The total's growth includes what an estimate missed, and the
    // itemised cost is still right if the CLI has lost its total.
    const growthUsd = this.#totalUsd - reportedCostUsd - estimatedCostUsd;
    let ownUsd = this.#itemisedUsd;
    if (estimatedCostUsd > 0 || growthUsd < 0) {
      for (const estimate of this.#unitemised) ownUsd += await estimate.costUsd();
    }
    return Math.max(growthUsd, ownUsd);
  }

  #conversation(estimatedUsd: number): Conversation | undefined {
    const before = this.#before;
    const usage = this.#lastRequest?.usage;
    const reportedCostUsd = this.#totalUsd ?? (usage && before.reportedCostUsd);
    if (this.conversationId === undefined || reportedCostUsd === undefined) return undefined;
    const earlierUsd = this.#totalUsd === undefined ? before.estimatedCostUsd ?? 0 : 0;
    return {
      id: this.conversationId,
      reportedCostUsd,
      ...earlierUsd + estimatedUsd > 0 && { estimatedCostUsd: earlierUsd + estimatedUsd },
      contextTokens: usage
        ? promptTokensOf(usage) + (usage.output_tokens ?? 0)
        : before.contextTokens ?? 0,
    };
  }

  #tokens(): TurnUsage | undefined {
    const usages = [...this.#reportedUsages, ...this.#unreported.usages];
    if (usages.length === 0) return undefined;
    const sum = (name: Exclude<keyof Usage, "cache_creation">) =>
      usages.reduce((tokens, usage) => tokens + (usage[name] ?? 0), 0);
    return {
      model: this.model,
      inputTokens: sum("input_tokens"),
      outputTokens: sum("output_tokens"),
      cacheReadTokens: sum("cache_read_input_tokens"),
      cacheWriteTokens: sum("cache_creation_input_tokens"),
    };
  }

  #newId(): string {
    return `request ${++this.#requestCount}`;
  }
}

interface Request {
  model?: string;
  usage: Usage;
  writtenChars: number;
  isCounted: boolean;
  costUsd: number;
}

/** The cost of some requests by the price book, used until the CLI reports their real cost. */
class Estimate {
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
      const cost = await this.#prices.chargeFor({ ...usage, model: request.model });
      const costUsd = cost?.total_cost ?? 0;
      this.#costUsd += costUsd - request.costUsd;
      request.costUsd = costUsd;
      this.pricedAs ??= cost?.priced_as;
    }
    return this.#costUsd;
  }
}

/** The tokens that a request was sent, cached or not. */
function promptTokensOf(usage: Usage): number {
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
