import type { Conversation, Spending, Turn, TurnUsage } from "../backend.ts";
import type { Usage } from "./messages.ts";

/** Counts what one turn spends. pi prices each request, and keeps no total. */
export class Meter {
  conversationId: string | undefined;
  model: string | undefined;
  /** The latest usage of the request in flight. It is charged if the turn is stopped. */
  unfinished: Usage | undefined;

  readonly #cwd: string;
  readonly #finished: Usage[] = [];
  #finishedUsd = 0;
  #hasReplied = false;

  constructor({ cwd }: Turn) {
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
    this.#finishedUsd += usage.cost?.total ?? 0;
  }

  costUsd(): number {
    // Rounding removes floating-point error.
    return Number((this.#finishedUsd + (this.unfinished?.cost?.total ?? 0)).toFixed(10));
  }

  reading(): Spending {
    return { costUsd: this.costUsd(), conversation: this.#conversation(), usage: this.#tokens() };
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
