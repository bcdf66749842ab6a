import type { JsonObject } from "../../../base/json.ts";
import type { Prices } from "../../../base/prices/prices.ts";
import { Answer } from "../answer.ts";
import { toolDetail } from "../messages.ts";
import type { Turn, TurnEvent } from "../backend.ts";
import {
  type AssistantMessage,
  ClaudeMessage,
  type ResultMessage,
  type StreamMessage,
  type SystemMessage,
  type UserMessage,
} from "./messages.ts";
import { Meter, type RequestStart } from "./meter.ts";
import { modelKeyOfLimit } from "./models.ts";
import { isEndOfReply, isNoticeOnly, stopReasonOfHook, whyUnfinished } from "./outcome.ts";

/** What the turn's outcome depends on. */
export interface Ending {
  /** Unset again when finished background work wakes the model. */
  conclusion?: Conclusion;
  answer: string;
  /** The answer has a tag, no sub-agent is running, and no tool call has followed it. */
  isAnswerFinal: boolean;
  /** Why the CLI cut the model short. A later reply to a background task does not clear it. */
  unfinished?: string;
  /** How a signal ended the turn. */
  aborted?: string;
}

/** A `result`, with what the messages before it add to it. */
export interface Conclusion {
  result: ResultMessage;
  errorCode?: string;
  limit?: { resetsAtMs: number; modelKey?: string };
  /** Background work was running, so the model may have meant to say more. */
  provisional: boolean;
}

const CUT_BY_TOKEN_LIMIT: readonly unknown[] = ["max_tokens", "model_context_window_exceeded"];

/** Turns the CLI's messages into events, and keeps what the turn's outcome depends on. */
export class Transcript {
  readonly meter: Meter;

  readonly #answer: Answer;
  readonly #model: string | undefined;
  readonly #ending: Omit<Ending, "answer"> = { isAnswerFinal: false };
  #lastConclusion: Conclusion | undefined;
  #errorCode: string | undefined;
  #limit: Conclusion["limit"];
  #hookReason: string | undefined;
  #background = { shells: 0, agents: 0 };
  #request: { id?: string; textWasStreamed: boolean } | undefined;
  /** Why the latest message ended. A stream that broke never says. */
  #stopReason: string | undefined;

  constructor(turn: Turn, prices: Prices) {
    this.meter = new Meter(turn.history, prices);
    this.#answer = new Answer(turn);
    this.#model = turn.model;
  }

  get ending(): Ending {
    return { ...this.#ending, answer: this.#answer.text };
  }

  get wasAborted(): boolean {
    return this.#ending.aborted !== undefined;
  }

  /** Whether the CLI has nothing left to do but exit, or to wait for shells that nobody needs. */
  get isComplete(): boolean {
    const { conclusion, isAnswerFinal, unfinished } = this.#ending;
    const { shells, agents } = this.#background;
    if (unfinished !== undefined || (isAnswerFinal && shells > 0)) return true;
    if (!conclusion || agents > 0) return false;
    return shells === 0 || conclusion.result.is_error === true;
  }

  read(message: JsonObject): TurnEvent[] {
    const events = this.#interpret(message);
    const isPassedOn = message.type !== "stream_event" && !("hook_id" in message);
    return isPassedOn ? [{ kind: "message", message }, ...events] : events;
  }

  #interpret(raw: JsonObject): TurnEvent[] {
    const message = ClaudeMessage.safeParse(raw).data;
    switch (message?.type) {
      case "system":
        return this.#readSystem(message);
      case "stream_event":
        return message.parent_tool_use_id ? [] : this.#readStream(message);
      case "assistant":
        if (!message.parent_tool_use_id) return this.#readAssistant(message);
        this.meter.addSubagentMessage(message);
        return toolCalls(message);
      case "user":
        this.meter.addToolResult(message);
        return toolResults(message);
      case "rate_limit_event": {
        const { status, resetsAt, rateLimitType, isUsingOverage } = message.rate_limit_info;
        // On extra usage the plan's limit reads as rejected, and requests are served all the same.
        this.#limit = status === "rejected" && resetsAt && !isUsingOverage
          ? { resetsAtMs: resetsAt * 1000, modelKey: modelKeyOfLimit(rateLimitType, this.#model) }
          : undefined;
        return [];
      }
      case "result":
        // A conversation that could not be opened is reported with an id all the same.
        if (!message.is_error) {
          this.meter.conversationId = message.session_id ?? this.meter.conversationId;
        }
        this.meter.addResult(message);
        this.#conclude(message);
        return [];
      default:
        return [];
    }
  }

  #conclude(result: ResultMessage): void {
    const ending = this.#ending;
    if (result.terminal_reason?.startsWith("aborted")) {
      ending.aborted = result.terminal_reason;
      return;
    }
    if (isNoticeOnly(result)) {
      ending.conclusion = this.#lastConclusion;
      return;
    }
    const { shells, agents } = this.#background;
    const unfinished = whyUnfinished(result, this.#hookReason);
    ending.unfinished ??= unfinished;
    if (isEndOfReply(this.#stopReason)) this.#answer.finishReply();
    if (!result.is_error && ending.unfinished === undefined) {
      this.#answer.finishWith(result.result ?? "");
      // While a sub-agent runs the CLI holds results back, so a later request may have failed.
      ending.isAnswerFinal = this.#answer.holdsTag && agents === 0 && this.#errorCode === undefined;
    }
    const isLimited = this.#errorCode === "rate_limit" || result.api_error_status === 429;
    ending.conclusion = this.#lastConclusion = {
      result,
      errorCode: this.#errorCode,
      limit: isLimited ? this.#limit : undefined,
      provisional: agents > 0 || (shells > 0 && !this.#answer.holdsTag),
    };
  }

  #readSystem(message: SystemMessage): TurnEvent[] {
    if (message.subtype === "init") {
      this.meter.conversationId = message.session_id;
      this.meter.model = message.model;
      this.#ending.conclusion = undefined;
      this.#errorCode = undefined;
    } else if (message.subtype === "background_tasks_changed") {
      const { tasks = [] } = message;
      const shells = tasks.filter(({ task_type }) => task_type === "local_bash").length;
      this.#background = { shells, agents: tasks.length - shells };
    } else if (message.subtype === "hook_response") {
      this.#hookReason = stopReasonOfHook(message.stdout) ?? this.#hookReason;
    } else if (message.subtype === "api_retry") {
      const { error = "unknown cause", attempt = "?", max_retries = "?" } = message;
      const text = `The API request failed (${error}); retry ${attempt} of ${max_retries}`;
      return [{ kind: "progress", text }];
    }
    return [];
  }

  #readStream({ event }: StreamMessage): TurnEvent[] {
    if (event.type === "message_start") this.#beginRequest(event.message ?? {});
    this.#stopReason = event.delta?.stop_reason ?? this.#stopReason;
    this.meter.addStreamed(event);
    if (!event.delta?.text) return [];
    this.#request = { ...this.#request, textWasStreamed: true };
    return [{ kind: "text", text: event.delta.text }];
  }

  #readAssistant(assistant: AssistantMessage): TurnEvent[] {
    if (assistant.error) {
      this.#errorCode = assistant.error;
      return [];
    }
    const { id, content, stop_reason } = assistant.message;
    // A message has not been streamed if partial messages are off, or if its stream broke.
    const wasStreamed = this.#request?.id === undefined || id === undefined
      ? this.#request?.textWasStreamed
      : this.#request.id === id;
    if (!wasStreamed) this.#beginRequest(assistant.message);
    const events: TurnEvent[] = [];
    this.#stopReason = stop_reason ?? this.#stopReason;
    for (const { type, text } of content) {
      if (type === "tool_use") {
        this.#answer.discardDraft();
        this.#ending.isAnswerFinal = false;
      }
      if (type !== "text" || !text) continue;
      this.#answer.write(text);
      if (!this.#request?.textWasStreamed) events.push({ kind: "text", text });
      events.push({ kind: "progress", text });
    }
    return [...events, ...toolCalls(assistant)];
  }

  #beginRequest(request: RequestStart): void {
    this.meter.beginRequest(request);
    this.#request = { id: request.id, textWasStreamed: false };
    this.#ending.conclusion = undefined;
    this.#errorCode = undefined;
    if (isEndOfReply(this.#stopReason)) this.#answer.finishReply();
    else if (!CUT_BY_TOKEN_LIMIT.includes(this.#stopReason)) this.#answer.discardDraft();
    this.#stopReason = undefined;
  }
}

function toolCalls({ message }: AssistantMessage): TurnEvent[] {
  return message.content.filter(({ type }) => type === "tool_use")
    .map(({ id, name = "", input }) => ({
      kind: "tool_call",
      id,
      name,
      detail: toolDetail(input),
    }));
}

function toolResults({ message }: UserMessage): TurnEvent[] {
  return message.content.filter(({ tool_use_id }) => tool_use_id)
    .map(({ tool_use_id: id, content, is_error: isError = false }) => {
      const output = typeof content === "string"
        ? content
        : content.flatMap(({ text }) => text ?? []).join("\n");
      return { kind: "tool_result", id, output, isError };
    });
}
