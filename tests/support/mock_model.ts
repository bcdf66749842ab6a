// A stand-in for the Anthropic Messages API, for the real agent CLIs to talk to. It gives the same
// replies over OpenAI's Responses API.

import { expect } from "expect";
import { serveOnLoopback } from "./loopback.ts";
import { eventStream, readResponsesRequest, streamResponse } from "./mock_responses.ts";

/** What one answered request costs with `sonnet`, the default model. */
export const REQUEST_COST_USD = 0.003;
/** Matches the cost of that many, in an expectation. */
export const costOf = (requests: number) => expect.closeTo(requests * REQUEST_COST_USD, 8);
/** The size of a conversation after any answered request. */
export const REQUEST_TOKENS = { input: 1000, output: 100 };

export interface ModelRequest {
  model: string;
  effort?: string;
  /** One text for each user message that has any. The CLI adds words around a prompt. */
  userTexts: string[];
  lastUserText: string;
  /** The results of all tool calls in the conversation, oldest first. */
  toolResults: string[];
  /** Whether the newest message brings a tool's result, and not a prompt. */
  followsToolCall: boolean;
  body: Record<string, unknown>;
}

export type ModelReply =
  | string
  | { text: string; stopReason: string }
  /** `onExtraUsage` says, in the headers, that the plan is used up and the request is paid for. */
  | { text?: string; tool: string; input: Record<string, unknown>; onExtraUsage?: boolean }
  | { status: number; message: string }
  /** Only a CLI with a subscription login takes this for a usage limit. */
  | { usageLimitResetsAtMs: number; limitType?: string }
  | { hang: true };

/** What every request reports of the prompt cache, beside `REQUEST_TOKENS`. */
type CacheTokens = { cache_read_input_tokens?: number; cache_creation_input_tokens?: number };

export interface MockModel extends AsyncDisposable {
  url: string;
  requests: ModelRequest[];
  /** Resolves with the request of that index, once it has arrived. */
  request(index: number): Promise<ModelRequest>;
}

const READERS: Record<string, typeof readRequest | typeof readResponsesRequest> = {
  "/v1/messages": readRequest,
  "/v1/responses": readResponsesRequest,
};

export function startMockModel(
  reply: (request: ModelRequest) => ModelReply | Promise<ModelReply>,
  cache: CacheTokens = {},
): MockModel {
  const requests: ModelRequest[] = [];
  const closing = Promise.withResolvers<ModelReply>();
  let arrival = Promise.withResolvers<void>();

  const server = serveOnLoopback(async (http) => {
    const read = READERS[new URL(http.url).pathname];
    if (!read) return apiError(404, "Not mocked");
    const request = read(await http.json());
    requests.push(request);
    arrival.resolve();
    arrival = Promise.withResolvers();
    return respond(request, await Promise.race([reply(request), closing.promise]));
  });

  async function respond(request: ModelRequest, answer: ModelReply): Promise<Response> {
    if (typeof answer === "string") {
      return respond(request, { text: answer, stopReason: "end_turn" });
    }
    if ("hang" in answer) return respond(request, await closing.promise);
    if ("status" in answer) return apiError(answer.status, answer.message);
    if ("usageLimitResetsAtMs" in answer) {
      const headers = limitHeaders(answer.usageLimitResetsAtMs, answer.limitType);
      return apiError(429, "Usage limit reached", headers);
    }
    if ("input" in request.body) return streamResponse(answer, REQUEST_TOKENS);
    const blocks = answer.text ? [textBlock(answer.text)] : [];
    if ("stopReason" in answer) return streamAnswer(request, cache, blocks, answer.stopReason);
    const response = streamAnswer(
      request,
      cache,
      [...blocks, toolBlock(answer.tool, answer.input)],
      "tool_use",
    );
    if (!answer.onExtraUsage) return response;
    const headers = {
      ...Object.fromEntries(response.headers),
      ...limitHeaders(Date.now() + 3_600_000),
      "anthropic-ratelimit-unified-overage-status": "allowed",
    };
    return new Response(response.body, { headers });
  }

  return {
    url: server.url,
    requests,
    async request(index) {
      while (!requests[index]) await arrival.promise;
      return requests[index];
    },
    async [Symbol.asyncDispose]() {
      closing.resolve({ status: 400, message: "The mock model has closed" });
      await server.shutdown();
    },
  };
}

/** The words such as `STEP-start` by which a test's prompts are told apart, in order. */
export function stepsIn(texts: string[]): string {
  return texts.flatMap((text) => text.match(/STEP-\w+/g) ?? []).join(" ");
}

type Content = string | { type: string; text?: string; content?: Content }[];

type RequestBody = {
  model: string;
  output_config?: { effort?: string };
  messages: { role: string; content: Content }[];
};

function readRequest(body: RequestBody): ModelRequest {
  const contentsOf = (role: string) =>
    body.messages.filter((message) => message.role === role).map(({ content }) => content);
  const userTexts = contentsOf("user").map(textOf).filter(Boolean);
  return {
    model: body.model,
    effort: body.output_config?.effort,
    userTexts,
    lastUserText: userTexts.at(-1) ?? "",
    toolResults: contentsOf("user").flatMap(toolResultsOf),
    followsToolCall: toolResultsOf(contentsOf("user").at(-1) ?? "").length > 0,
    body,
  };
}

function textOf(content: Content): string {
  if (typeof content === "string") return content;
  return content.filter(({ type }) => type === "text").map(({ text }) => text).join("\n");
}

function toolResultsOf(content: Content): string[] {
  if (typeof content === "string") return [];
  return content.filter(({ type }) => type === "tool_result")
    .map((result) => textOf(result.content ?? ""));
}

interface Block {
  start: object;
  deltas: object[];
}

/** The text comes in two pieces, so that a tag is split as it may be by a real model. */
function textBlock(text: string): Block {
  const characters = [...text];
  const pieces = [characters.splice(0, characters.length / 2).join(""), characters.join("")];
  return {
    start: { type: "text", text: "" },
    deltas: pieces.map((piece) => ({ type: "text_delta", text: piece })),
  };
}

function toolBlock(name: string, input: object): Block {
  return {
    start: { type: "tool_use", id: newId("toolu"), name, input: {} },
    deltas: [{ type: "input_json_delta", partial_json: JSON.stringify(input) }],
  };
}

function streamAnswer(
  { model }: ModelRequest,
  cache: CacheTokens,
  blocks: Block[],
  stopReason: string,
): Response {
  const usage = { input_tokens: REQUEST_TOKENS.input, output_tokens: 1, ...cache };
  const message = { id: newId("msg"), type: "message", role: "assistant", model, content: [] };
  const events = [
    { type: "message_start", message: { ...message, usage } },
    ...blocks.flatMap(({ start, deltas }, index) => [
      { type: "content_block_start", index, content_block: start },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: stopReason },
      usage: { output_tokens: REQUEST_TOKENS.output },
    },
    { type: "message_stop" },
  ];
  return eventStream(events);
}

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

function apiError(status: number, message: string, headers?: HeadersInit): Response {
  const error = { type: ERROR_TYPES[status] ?? "api_error", message };
  return Response.json({ type: "error", error }, { status, headers });
}

function limitHeaders(resetsAtMs: number, type = "five_hour"): Record<string, string> {
  return {
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": String(Math.floor(resetsAtMs / 1000)),
    "anthropic-ratelimit-unified-representative-claim": type,
  };
}

function newId(prefix: string): string {
  return `${prefix}_${crypto.randomUUID().replaceAll("-", "")}`;
}
