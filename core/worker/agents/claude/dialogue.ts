// What we write to Claude Code in a turn: the prompt, a person's messages, and the answers to its
// permission requests.

import * as z from "zod";
import type { JsonObject } from "../../../base/json.ts";
import type { PermissionRequest, Turn, TurnEvent } from "../backend.ts";
import type { MessageReader } from "../follow_cli.ts";
import { JsonInput } from "../json_lines.ts";
import { userMessage } from "./command.ts";
import type { Transcript } from "./transcript.ts";

const ControlRequest = z.object({
  request_id: z.string(),
  request: z.object({
    subtype: z.literal("can_use_tool"),
    tool_name: z.string(),
    input: z.record(z.string(), z.json()),
  }),
});

const DENIAL = "The person who supervises your work denied this call. Do not try it another way.";

export class Dialogue implements MessageReader {
  readonly input = new JsonInput();
  readonly #turn: Turn;
  readonly #transcript: Transcript;
  /** The ids of the messages that the CLI has not finished with, by the uuid that we gave each. */
  readonly #told = new Map<unknown, number>();

  constructor(turn: Turn, transcript: Transcript) {
    this.#turn = turn;
    this.#transcript = transcript;
    this.input.send(userMessage(turn));
    turn.onMessage?.(({ id, text }) => {
      const uuid = crypto.randomUUID();
      this.#told.set(uuid, id);
      const substituted = [{ from: 0, to: text.length }];
      this.input.send({ ...userMessage({ prompt: text, substituted }), uuid });
    });
  }

  get meter(): Transcript["meter"] {
    return this.#transcript.meter;
  }

  get isComplete(): boolean {
    return this.#transcript.isComplete;
  }

  read(message: JsonObject): TurnEvent[] {
    if (message.type !== "command_lifecycle") return this.#transcript.read(message);
    const id = this.#told.get(message.command_uuid);
    if (id === undefined || message.state === "queued") return [];
    if (message.state === "started") return [{ kind: "delivered", id }];
    this.#told.delete(message.command_uuid);
    return [];
  }

  respond(messages: JsonObject[]): void {
    for (const message of messages) {
      if (message.type === "control_request") void this.#answer(message);
    }
    // The CLI exits only when its input ends, and after that it can ask for nothing. A late message,
    // or background work that has just finished, starts another reply.
    const isOver = this.isComplete && this.#told.size === 0 &&
      messages.some(({ type }) => type === "result" || type === "command_lifecycle");
    if (isOver || this.#transcript.wasAborted) this.input.close();
  }

  async #answer(message: JsonObject): Promise<void> {
    const reply = (response: JsonObject) =>
      this.input.send({
        type: "control_response",
        response: { request_id: message.request_id ?? null, ...response },
      });
    const { request } = ControlRequest.safeParse(message).data ?? {};
    if (!request) return reply({ subtype: "error", error: "ray does not know this request" });
    const input = request.input as JsonObject;
    const isAllowed = await this.#turn.askPermission?.(requestOf(request.tool_name, input));
    // Nobody denied the call of a turn that was stopped, so the model must not be told so.
    if (this.#turn.signal.aborted) return;
    reply({
      subtype: "success",
      response: isAllowed
        ? { behavior: "allow", updatedInput: input }
        : { behavior: "deny", message: DENIAL },
    });
  }
}

function requestOf(tool: string, input: JsonObject): PermissionRequest {
  const { command, file_path: path, old_string: before, new_string: after, content } = input;
  if (tool === "Bash" && typeof command === "string") {
    // The model words its description anew for each call, and it changes nothing.
    const { description: _, ...rest } = input;
    return { tool, input: rest, command };
  }
  if (typeof path !== "string") return { tool, input };
  if (tool === "Write" && typeof content === "string") {
    return { tool, input, edits: [{ path, after: content }] };
  }
  const isEdit = tool === "Edit" && typeof before === "string" && typeof after === "string";
  return isEdit ? { tool, input, edits: [{ path, before, after }] } : { tool, input };
}
