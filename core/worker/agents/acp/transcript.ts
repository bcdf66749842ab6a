import { isJsonObject, type JsonObject } from "../../../base/json.ts";
import { Excerpt } from "../../../base/text.ts";
import { Answer } from "../answer.ts";
import type { PermissionRequest, Turn, TurnEvent } from "../backend.ts";
import { toolDetail } from "../messages.ts";
import { PromptResponse, type ToolCall, type Update, UpdateNotification } from "./messages.ts";
import type { Meter } from "./meter.ts";

const MAX_NOTICE_CHARS = 500;

interface OpenCall {
  /** An update names only what has changed, so this is all of them together. */
  call: ToolCall;
  name: string;
  terminal: Excerpt;
  isAnnounced: boolean;
}

/** Turns an agent's messages into events, and keeps what the turn's outcome depends on. */
export class Transcript {
  readonly answer: Answer;
  /** The session that is answering a prompt. Until it is set, updates only replay old turns. */
  sessionId: string | undefined;
  /** Whether the model has written anything since its last tool call or prompt. */
  hasReplied = false;

  readonly #meter: Meter;
  readonly #openCalls = new Map<string, OpenCall>();
  #block = { id: undefined as string | undefined, text: "" };
  #isInRequest = false;

  constructor(turn: Turn, meter: Meter) {
    this.answer = new Answer(turn);
    this.#meter = meter;
  }

  get hasNoOpenCall(): boolean {
    return this.#openCalls.size === 0;
  }

  beginPrompt(sessionId: string, text: string): void {
    this.sessionId = sessionId;
    this.hasReplied = this.#isInRequest = false;
    this.#meter.addInput(text.length);
  }

  read(message: JsonObject): TurnEvent[] {
    if (this.sessionId === undefined) return [];
    const whole: TurnEvent = { kind: "message", message };
    const { params } = UpdateNotification.safeParse(message).data ?? {};
    if (params?.sessionId === this.sessionId) return this.#readUpdate(params.update, whole);
    const { result } = PromptResponse.safeParse(message).data ?? {};
    if (!result) return [];
    this.sessionId = undefined;
    this.#openCalls.clear();
    this.#meter.endPrompt(result.usage);
    if (result.stopReason === "end_turn") this.answer.finishReply();
    else this.answer.discardDraft();
    return [...this.#endBlock(), whole];
  }

  /** The request may give only the call's id, and leave the rest to the updates before it. */
  permissionFor(asked: ToolCall): PermissionRequest {
    const open = this.#openCalls.get(asked.toolCallId);
    const call = { ...open?.call, ...definedIn(asked) };
    const { rawInput, title = "", content = [] } = call;
    const edits = content.flatMap(({ type, path, oldText, newText }) =>
      type === "diff" && path ? [{ path, before: oldText, after: newText ?? "" }] : []
    );
    // OpenCode asks about a write outside the folder by its path alone. The call has the text.
    const given = { ...fieldsOf(open?.call.rawInput), ...fieldsOf(rawInput) };
    const { command } = given;
    // The model words a command's description anew for each call, and it changes nothing.
    if (call.kind === "execute" && typeof command === "string") delete given.description;
    const texts = edits.flatMap(({ path, before, after }, index) =>
      Object.entries({ path, before, after }).filter(([, text]) => text !== undefined)
        .map(([part, text]) => [`edit ${index} ${part}`, text])
    );
    return {
      tool: open?.name ?? nameOf(asked),
      // An answer holds for all calls with this input, so it must say all that the call does.
      input: {
        ...typeof command !== "string" && { title },
        ...given,
        ...Object.fromEntries(texts),
      },
      ...typeof command === "string" && { command },
      ...edits.length > 0 && { edits },
    };
  }

  #readUpdate(update: Update, whole: TurnEvent): TurnEvent[] {
    switch (update.sessionUpdate) {
      case "agent_thought_chunk":
        this.#countOutput(update.content.text ?? "");
        return [];
      case "agent_message_chunk": {
        const { messageId, content: { text } } = update;
        if (!text) return [];
        const isNew = messageId !== this.#block.id;
        if (isNew) this.answer.finishReply();
        const ended = isNew ? this.#endBlock() : [];
        this.#block = { id: messageId, text: this.#block.text + text };
        this.#countOutput(text);
        this.answer.write(text);
        this.hasReplied = true;
        return [...ended, { kind: "text", text }];
      }
      case "tool_call":
      case "tool_call_update":
        return this.#readCall(update, whole);
      case "usage_update":
        // After a failed request, OpenCode says that the context is empty.
        if (update.used) this.#meter.setContext(update.used);
        if (update.cost) this.#meter.setTotal(update.cost.amount);
        return [whole];
      case "notice":
        return [notice([update.title, update.description].filter(Boolean).join(": "))];
    }
  }

  #readCall(update: ToolCall & Update, whole: TurnEvent): TurnEvent[] {
    const { toolCallId: id } = update;
    const events: TurnEvent[] = [];
    let open = this.#openCalls.get(id);
    if (!open) {
      if (update.sessionUpdate !== "tool_call") return [];
      open = { call: update, name: nameOf(update), terminal: new Excerpt(), isAnnounced: false };
      this.#openCalls.set(id, open);
      events.push(...this.#endBlock());
      this.answer.discardDraft();
      this.hasReplied = false;
      this.#countOutput("");
    }
    const call = open.call = { ...open.call, ...definedIn(update) };
    open.terminal.add(update._meta?.terminal_output_delta?.data ?? "");
    const { status = "pending", rawInput, title = "" } = call;
    // While it is pending, its input may still be streaming.
    if (status !== "pending" && !open.isAnnounced) {
      open.isAnnounced = true;
      this.#meter.addOutput(JSON.stringify(rawInput ?? title).length);
      const detail = toolDetail(rawInput) || toolDetail({ description: title });
      events.push(whole, { kind: "tool_call", id, name: open.name, detail });
    }
    if (status !== "completed" && status !== "failed") return events;
    this.#openCalls.delete(id);
    this.#isInRequest = false;
    const output = outputOf(open);
    const isError = status === "failed";
    this.#meter.addInput(output.length);
    return [
      ...events,
      ...events.includes(whole) ? [] : [whole],
      { kind: "tool_result", id, output, isError },
      ...isError ? [notice(`The tool ${open.name} failed: ${output}`)] : [],
    ];
  }

  /** The protocol does not mark requests. The first output after a tool's result begins one. */
  #countOutput(text: string): void {
    if (!this.#isInRequest) this.#meter.beginRequest();
    this.#isInRequest = true;
    this.#meter.addOutput(text.length);
  }

  #endBlock(): TurnEvent[] {
    const { text } = this.#block;
    this.#block.text = "";
    return text ? [{ kind: "progress", text }] : [];
  }
}

function nameOf({ name, kind }: ToolCall): string {
  return name ?? kind ?? "tool";
}

function fieldsOf(input: ToolCall["rawInput"]): JsonObject {
  if (isJsonObject(input)) return input;
  return input ? { input } : {};
}

function definedIn(call: ToolCall): ToolCall {
  const fields = Object.entries(call).filter(([, value]) => value !== undefined && value !== null);
  return { ...Object.fromEntries(fields), toolCallId: call.toolCallId };
}

function outputOf({ call: { content = [], rawOutput }, terminal }: OpenCall): string {
  const said = content.flatMap(({ content }) => content?.text ?? []).join("\n") || terminal.tail;
  if (said || rawOutput === undefined) return said;
  return typeof rawOutput === "string" ? rawOutput : JSON.stringify(rawOutput);
}

export function notice(text: string): TurnEvent {
  return { kind: "progress", text: text.slice(0, MAX_NOTICE_CHARS).toWellFormed() };
}
