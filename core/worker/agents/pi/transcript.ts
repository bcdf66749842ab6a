import type { JsonObject } from "../../../base/json.ts";
import type { Prices } from "../../../base/prices/prices.ts";
import { Answer } from "../answer.ts";
import type { Turn, TurnEvent } from "../backend.ts";
import { toolDetail } from "../messages.ts";
import { PiMessage, type Reply, textsOf } from "./messages.ts";
import { Meter } from "./meter.ts";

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
  #isBetweenRequests = false;

  constructor(turn: Turn, prices: Prices) {
    this.meter = new Meter(turn, prices);
    this.answer = new Answer(turn);
    this.#maxCostUsd = turn.maxCostUsd ?? Infinity;
  }

  read(message: JsonObject): TurnEvent[] {
    const events = this.#interpret(message);
    return WHOLE_MESSAGES.includes(message.type)
      ? [{ kind: "message", message }, ...events]
      : events;
  }

  /** Call again once the messages that were read have been priced. */
  stopIfOverspent(): void {
    if (this.#isBetweenRequests && this.meter.knownUsd > this.#maxCostUsd) {
      this.#overspending.abort();
    }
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
        this.#isBetweenRequests = this.lastReply?.stopReason === "toolUse";
        this.stopIfOverspent();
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
    this.#isBetweenRequests = false;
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
