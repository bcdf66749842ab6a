// What we write to pi in a turn, in its RPC mode: the prompt, and a person's messages.

import { isJsonObject, type JsonObject } from "../../../base/json.ts";
import type { PersonMessage, Turn, TurnEvent } from "../backend.ts";
import type { MessageReader } from "../follow_cli.ts";
import { JsonInput } from "../json_lines.ts";
import { promptOf } from "./command.ts";
import { Content, textsOf } from "./messages.ts";
import type { Transcript } from "./transcript.ts";

/** The requests for which an extension waits. The others are notices. */
const DIALOGS: readonly unknown[] = ["select", "confirm", "input", "editor"];

export class Dialogue implements MessageReader {
  readonly input = new JsonInput();
  /** Why pi did not take the prompt. */
  refusal?: string;
  readonly #transcript: Transcript;
  readonly #undelivered: PersonMessage[] = [];
  #hasNoRun = false;

  constructor(turn: Turn, transcript: Transcript) {
    this.#transcript = transcript;
    this.input.send({ type: "get_state" });
    this.input.send({ type: "prompt", message: promptOf(turn) });
    turn.onMessage?.((message) => {
      this.#undelivered.push(message);
      this.input.send({ type: "steer", message: message.text });
    });
  }

  get meter(): Transcript["meter"] {
    return this.#transcript.meter;
  }

  get isComplete(): boolean {
    return this.#transcript.isComplete;
  }

  read(message: JsonObject): TurnEvent[] {
    if (message.type !== "response") {
      return [...this.#transcript.read(message), ...this.#deliveryIn(message)];
    }
    const data = isJsonObject(message.data) ? message.data : {};
    if (message.command === "get_state" && typeof data.sessionId === "string") {
      return this.#transcript.read({ type: "session", id: data.sessionId });
    }
    if (message.command === "prompt") {
      if (message.success === false) this.refusal = String(message.error);
      this.#hasNoRun = message.success === false || data.disposition === "handled";
    }
    return [];
  }

  respond(messages: JsonObject[]): void {
    this.#transcript.stopIfOverspent();
    for (const { type, method, id = null } of messages) {
      if (type !== "extension_ui_request" || !DIALOGS.includes(method)) continue;
      this.input.send({ type: "extension_ui_response", id, cancelled: true });
    }
    if (this.isComplete || this.#hasNoRun) this.input.close();
  }

  #deliveryIn({ type, message }: JsonObject): TurnEvent[] {
    if (type !== "message_end" || !isJsonObject(message) || message.role !== "user") return [];
    const said = textsOf(Content.parse(message.content)).join("");
    const at = this.#undelivered.findIndex(({ text }) => text === said);
    if (at < 0) return [];
    return this.#undelivered.splice(at, 1).map(({ id }) => ({ kind: "delivered", id }));
  }
}
