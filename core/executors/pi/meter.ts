import type { Conversation, Turn, TurnResult, TurnUsage } from "../backend.ts";
import type { Usage } from "./messages.ts";

/** Counts what one turn spends. pi prices each request, and keeps no total. */
export class Meter {
  conversationId: string | undefined;
  model: string | undefined;
  /** The latest figures of the request in flight, which are all that a stop leaves of it. */
  unfinished: Usage | undefined;

  readonly #cwd: string;
  /** What the conversation's last turn had spent when `ray` died. */
  readonly #inheritedUsd: number;
  readonly #finished: Usage[] = [];

  constructor({ history, cwd }: Turn) {
    this.#cwd = cwd;
    this.#inheritedUsd = history.kind === "continue" ? history.conversation.unchargedUsd ?? 0 : 0;
  }

  finishRequest(usage: Usage | undefined): void {
    this.#finished.push(usage ?? {});
    this.unfinished = undefined;
  }

  get spentUsd(): number {
    // The old debt is settled only by a conversation that takes the place of the one that holds it.
    const inheritedUsd = this.conversation() ? this.#inheritedUsd : 0;
    // Rounding takes off the dust that adding leaves.
    return Number((inheritedUsd + this.#sum((usage) => usage.cost?.total)).toFixed(10));
  }

  /** Until a request has ended, pi may not have saved it. */
  conversation(): Conversation | undefined {
    const id = this.conversationId;
    if (id === undefined || this.#finished.length === 0) return undefined;
    return { id, backend: "pi", cwd: this.#cwd, reportedCostUsd: 0, contextTokens: 0 };
  }

  reading(): Pick<TurnResult, "costUsd" | "conversation" | "usage"> {
    return { costUsd: this.spentUsd, conversation: this.conversation(), usage: this.#tokens() };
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
