import type { JsonObject } from "../../json.ts";
import { toolDetail } from "../agents/tool_detail.ts";
import type { History, TurnEvent } from "../backend.ts";
import {
  type AssistantMessage,
  ClaudeMessage,
  type ResultMessage,
  type StreamMessage,
  type SystemMessage,
  type Usage,
  type UserMessage,
} from "./messages.ts";
import { Meter } from "./meter.ts";

/** A `result`, with what the messages before it add to it. */
export interface Conclusion {
  result: ResultMessage;
  /** The model's last text, unless it went on to call a tool. */
  closingText?: string;
  errorCode?: string;
  limitResetsAtMs?: number;
  /** Background work was running, so the model may have meant to say more. */
  provisional: boolean;
}

/** Turns the CLI's messages into events, and keeps what the turn's outcome depends on. */
export class Transcript {
  readonly meter: Meter;
  /** Unset again when finished background work wakes the model. */
  conclusion: Conclusion | undefined;

  #clues: Omit<Conclusion, "result" | "provisional"> = {};
  #backgroundTasks = 0;
  #request: { id?: string; textWasStreamed: boolean } | undefined;
  readonly #isNewConversation: boolean;

  constructor(history: History) {
    this.meter = new Meter(history);
    this.#isNewConversation = history.kind !== "continue";
  }

  /** Whether the CLI has nothing left to do but exit. */
  get isComplete(): boolean {
    return this.conclusion !== undefined && this.#backgroundTasks === 0;
  }

  read(message: JsonObject): TurnEvent[] {
    const events = this.#interpret(message);
    return message.type === "stream_event" ? events : [{ kind: "message", message }, ...events];
  }

  #interpret(raw: JsonObject): TurnEvent[] {
    const message = ClaudeMessage.safeParse(raw).data;
    switch (message?.type) {
      case "system":
        return this.#readSystem(message);
      case "stream_event":
        return message.parent_tool_use_id ? [] : this.#readStream(message);
      case "assistant":
        return message.parent_tool_use_id ? toolCalls(message) : this.#readAssistant(message);
      case "user":
        return toolResults(message);
      case "rate_limit_event": {
        const { status, resetsAt } = message.rate_limit_info;
        this.#clues.limitResetsAtMs = status === "rejected" && resetsAt
          ? resetsAt * 1000
          : undefined;
        return [];
      }
      case "result":
        // A conversation that could not be opened is reported with an id all the same.
        if (!message.is_error) {
          this.meter.conversationId = message.session_id ?? this.meter.conversationId;
        }
        this.meter.addResult(message);
        // Our own stop brought this one, and it says only what was spent.
        if (message.terminal_reason?.startsWith("aborted")) return [];
        this.conclusion = {
          ...this.#clues,
          result: message,
          provisional: this.#backgroundTasks > 0,
        };
        return [];
      default:
        return [];
    }
  }

  #readSystem(message: SystemMessage): TurnEvent[] {
    if (message.subtype === "init") {
      this.meter.conversationId = message.session_id;
      this.meter.model = message.model;
      this.conclusion = undefined;
      this.#clues = {};
    } else if (message.subtype === "background_tasks_changed") {
      this.#backgroundTasks = message.tasks?.length ?? 0;
    } else if (message.subtype === "api_retry") {
      const { error = "unknown cause", attempt = "?", max_retries = "?" } = message;
      const text = `The API request failed (${error}); retry ${attempt} of ${max_retries}`;
      return [{ kind: "progress", text }];
    }
    return [];
  }

  #readStream({ event }: StreamMessage): TurnEvent[] {
    if (event.type === "message_start") {
      return this.#beginRequest(event.message?.id, event.message?.usage);
    }
    if (event.usage) this.meter.correctRequest(event.usage);
    if (!event.delta?.text) return [];
    this.#request = { ...this.#request, textWasStreamed: true };
    return [{ kind: "text", text: event.delta.text }];
  }

  #readAssistant(assistant: AssistantMessage): TurnEvent[] {
    if (assistant.error) {
      this.#clues.errorCode = assistant.error;
      return [];
    }
    const { id, usage, content } = assistant.message;
    // A message has not been streamed if partial messages are off, or if its stream broke.
    const wasStreamed = this.#request?.id === undefined || id === undefined
      ? this.#request?.textWasStreamed
      : this.#request.id === id;
    const events = wasStreamed ? [] : this.#beginRequest(id, usage);
    for (const { type, text } of content) {
      if (type === "tool_use") this.#clues.closingText = undefined;
      if (type !== "text" || !text) continue;
      this.#clues.closingText = text;
      if (!this.#request?.textWasStreamed) events.push({ kind: "text", text });
      events.push({ kind: "progress", text });
    }
    return [...events, ...toolCalls(assistant)];
  }

  #beginRequest(id: string | undefined, usage: Usage | undefined): TurnEvent[] {
    const opensConversation = this.#isNewConversation && !this.meter.hasRequests;
    this.meter.beginRequest(usage);
    this.#request = { id, textWasStreamed: false };
    this.conclusion = undefined;
    this.#clues = {};
    const conversation = opensConversation && this.meter.conversation();
    return conversation ? [{ kind: "spending", conversation }] : [];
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
