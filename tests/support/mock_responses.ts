// The mock model's side of OpenAI's Responses API, which Codex speaks.

import type { ModelReply, ModelRequest } from "./mock_model.ts";

type Content = string | { text?: string }[];
type Item = { type?: string; role?: string; content?: Content; output?: Content };
type RequestBody = { model: string; reasoning?: { effort?: string }; input: Item[] };

const textOf = (content: Content = "") =>
  typeof content === "string" ? content : content.map(({ text }) => text ?? "").join("\n");
const isToolResult = ({ type = "" }: Item) => type.endsWith("_call_output");

export function readResponsesRequest(body: RequestBody): ModelRequest {
  const userTexts = body.input.filter(({ role }) => role === "user")
    .map(({ content }) => textOf(content));
  return {
    model: body.model,
    effort: body.reasoning?.effort,
    userTexts,
    lastUserText: userTexts.at(-1) ?? "",
    toolResults: body.input.filter(isToolResult).map(({ output }) => textOf(output)),
    followsToolCall: isToolResult(body.input.at(-1) ?? {}),
    body,
  };
}

export function streamResponse(
  answer: Extract<ModelReply, { tool: string }> | { text: string },
  tokens: { input: number; output: number },
): Response {
  const [id, messageId] = [`resp_${crypto.randomUUID()}`, `msg_${crypto.randomUUID()}`];
  const message = { type: "message", id: messageId, role: "assistant" };
  const { text } = answer;
  const events = [
    { type: "response.created", response: { id } },
    ...text
      ? [
        { type: "response.output_item.added", item: { ...message, content: [] } },
        { type: "response.output_text.delta", item_id: messageId, delta: text },
        {
          type: "response.output_item.done",
          item: { ...message, content: [{ type: "output_text", text }] },
        },
      ]
      : [],
    ..."tool" in answer
      ? [{
        type: "response.output_item.done",
        item: {
          type: "function_call",
          call_id: `call_${crypto.randomUUID()}`,
          name: answer.tool,
          arguments: JSON.stringify(answer.input),
        },
      }]
      : [],
    {
      type: "response.completed",
      response: {
        id,
        usage: {
          input_tokens: tokens.input,
          output_tokens: tokens.output,
          total_tokens: tokens.input + tokens.output,
        },
      },
    },
  ];
  return eventStream(events);
}

export function eventStream(events: { type: string }[]): Response {
  const frames = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  return new Response(frames.join(""), { headers: { "content-type": "text/event-stream" } });
}
