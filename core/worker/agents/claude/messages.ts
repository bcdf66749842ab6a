// The parts of Claude Code's stream-json that we read.

import * as z from "zod";
import { amount, lenient, text } from "../messages.ts";

const Usage = z.object({
  input_tokens: amount,
  output_tokens: amount,
  cache_read_input_tokens: amount,
  cache_creation_input_tokens: amount,
  cache_creation: lenient(z.object({ ephemeral_1h_input_tokens: amount })),
});
export type Usage = z.infer<typeof Usage>;

const SystemMessage = z.object({
  type: z.literal("system"),
  subtype: text,
  session_id: text,
  model: text,
  tasks: lenient(z.array(z.object({ task_type: text }))),
  /** What a hook printed. */
  stdout: text,
  attempt: amount,
  max_retries: amount,
  error: text,
});
export type SystemMessage = z.infer<typeof SystemMessage>;

const StreamMessage = z.object({
  type: z.literal("stream_event"),
  parent_tool_use_id: text,
  event: z.object({
    type: z.string(),
    message: lenient(z.object({ id: text, model: text, usage: lenient(Usage) })),
    delta: lenient(z.object({ text, thinking: text, partial_json: text, stop_reason: text })),
    usage: lenient(Usage),
  }),
});
export type StreamMessage = z.infer<typeof StreamMessage>;

const AssistantMessage = z.object({
  type: z.literal("assistant"),
  parent_tool_use_id: text,
  /** Set when the CLI itself wrote the message, to report a failure. */
  error: text,
  message: z.object({
    id: text,
    model: text,
    usage: lenient(Usage),
    stop_reason: text,
    content: z.array(
      z.object({ type: text, text, id: text, name: text, input: z.unknown().optional() }),
    ),
  }),
});
export type AssistantMessage = z.infer<typeof AssistantMessage>;

const ToolOutput = z.union([z.string(), z.array(z.object({ text }))]).catch("");

const UserMessage = z.object({
  type: z.literal("user"),
  tool_use_result: lenient(z.object({ agentId: text, resolvedModel: text, usage: lenient(Usage) })),
  message: z.object({
    content: z.array(
      z.object({ tool_use_id: text, content: ToolOutput, is_error: lenient(z.boolean()) }),
    ),
  }),
});
export type UserMessage = z.infer<typeof UserMessage>;

const RateLimitMessage = z.object({
  type: z.literal("rate_limit_event"),
  rate_limit_info: z.object({
    status: text,
    resetsAt: amount,
    rateLimitType: text,
    isUsingOverage: lenient(z.boolean()),
  }),
});

const ModelUsage = z.object({
  inputTokens: amount,
  outputTokens: amount,
  cacheReadInputTokens: amount,
  cacheCreationInputTokens: amount,
  costUSD: amount,
});

const ResultMessage = z.object({
  type: z.literal("result"),
  subtype: text,
  is_error: lenient(z.boolean()),
  result: text,
  errors: lenient(z.array(z.string())),
  stop_reason: text,
  terminal_reason: text,
  num_turns: amount,
  /** Set when the prompt never reached the model. */
  prompt_ending: z.unknown().optional(),
  origin: lenient(z.object({ kind: text })),
  api_error: text,
  api_error_status: amount,
  session_id: text,
  total_cost_usd: amount,
  usage: lenient(Usage),
  model_usage_since_last_result: lenient(z.record(z.string(), ModelUsage)),
});
export type ResultMessage = z.infer<typeof ResultMessage>;

export const ClaudeMessage = z.discriminatedUnion("type", [
  SystemMessage,
  StreamMessage,
  AssistantMessage,
  UserMessage,
  RateLimitMessage,
  ResultMessage,
]);
