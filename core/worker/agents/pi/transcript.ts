import type { JsonObject } from "../../../base/json.ts";
import { Answer } from "../answer.ts";
import type { Conversation, Spending, Turn, TurnEvent, TurnUsage } from "../backend.ts";
import { toolDetail } from "../messages.ts";
import { PiMessage, type Reply, textsOf, type Usage } from "./messages.ts";

const MAX_NOTICE_CHARS = 500;

/** pi's other events are pieces or repeats of these. */
const WHOLE_MESSAGES: readonly unknown[] = ["session", "message_end", "compaction_end"];

/** Turns pi's messages into events, and keeps what the turn's outcome depends on. */
export class Transcript {
  readonly meter: Meter;
  /** The model's last message, unless another request has begun since. */
  lastReply: Reply | undefined;
  readonly answer: Answer;
  isComplete = false;

  readonly #maxCostUsd: number;
  readonly #overspending = new AbortController();
  /** Aborts between two requests, so that no tool is cut off and all that was paid for is kept. */
  readonly overspent: AbortSignal = this.#overspending.signal;
  #textWasStreamed = false;

  constructor(turn: Turn) {
    this.meter = new Meter(turn);
    this.answer = new Answer(turn);
    this.#maxCostUsd = turn.maxCostUsd ?? Infinity;
  }

  read(message: JsonObject): TurnEvent[] {
    const events = this.#interpret(message);
    return WHOLE_MESSAGES.includes(message.type)
      ? [{ kind: "message", message }, ...events]
      : events;
  }

  #interpret(raw: JsonObject): TurnEvent[] {
    const message = PiMessage.safeParse(raw).data;
    switch (message?.type) {
      case "session":
        this.meter.conversationId = message.id;
        return [];
      case "agent_start":
      case "turn_start":
        this.lastReply = undefined;
        this.isComplete = false;
        return [];
      case "message_update": {
        this.meter.unfinished = message.usage;
        const { type, delta } = message.assistantMessageEvent;
        if (type !== "text_delta" || !delta) return [];
        this.#textWasStreamed = true;
        return [{ kind: "text", text: delta }];
      }
      case "message_end":
        if (message.message.role === "assistant") return this.#readReply(message.message);
        this.meter.add(message.message.usage);
        return [];
      case "entry_appended":
        this.meter.add(message.entry.usage);
        return [];
      case "tool_execution_start":
        this.answer.discardDraft();
        return [{
          kind: "tool_call",
          id: message.toolCallId,
          name: message.toolName ?? "",
          detail: toolDetail(message.args),
        }];
      case "tool_execution_end": {
        const said = textsOf(message.result?.content ?? []).join("\n");
        const { toolCallId: id, toolName, isError = false } = message;
        return [
          { kind: "tool_result", id, output: said, isError },
          ...isError ? [notice(`The tool ${toolName} failed: ${said}`)] : [],
        ];
      }
      case "turn_end":
        if (this.lastReply?.stopReason === "toolUse" && this.meter.costUsd() > this.#maxCostUsd) {
          this.#overspending.abort();
        }
        return [];
      case "auto_retry_start": {
        this.lastReply = undefined;
        const { errorMessage = "unknown cause", attempt = "?", maxAttempts = "?" } = message;
        return [notice(`Retry ${attempt} of ${maxAttempts} of the API request: ${errorMessage}`)];
      }
      case "compaction_end":
        // After compacting, pi asks again for a reply that was cut off.
        this.answer.discardDraft();
        this.meter.add(message.result?.usage);
        return [];
      case "agent_settled":
        this.isComplete = true;
        return [];
      default:
        return [];
    }
  }

  #readReply(reply: Reply): TurnEvent[] {
    const texts = textsOf(reply.content);
    const unstreamed = this.#textWasStreamed ? [] : texts;
    this.#textWasStreamed = false;
    this.lastReply = reply;
    this.answer.write(texts.join(""));
    if (reply.stopReason === "stop") this.answer.finishReply();
    else if (reply.stopReason !== "length") this.answer.discardDraft();
    this.meter.model = reply.model ?? this.meter.model;
    this.meter.finishRequest(reply.usage);
    return [
      ...unstreamed.map((text): TurnEvent => ({ kind: "text", text })),
      ...texts.map((text): TurnEvent => ({ kind: "progress", text })),
    ];
  }
}

function notice(text: string): TurnEvent {
  return { kind: "progress", text: text.slice(0, MAX_NOTICE_CHARS).toWellFormed() };
}

/** Counts what one turn spends. pi prices each request, and keeps no total. */
class Meter {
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
