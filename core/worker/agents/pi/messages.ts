// The parts of pi's JSON events that we read.

import * as z from "zod";
import { amount, lenient, text } from "../messages.ts";

const Usage = z.object({
  input: amount,
  output: amount,
  cacheRead: amount,
  cacheWrite: amount,
  cost: lenient(z.object({ total: amount })),
});
export type Usage = z.infer<typeof Usage>;

export const Content = z.array(z.object({ type: text, text })).catch([]);
export type Content = z.infer<typeof Content>;

const Reply = z.object({
  role: z.literal("assistant"),
  content: Content,
  model: text,
  stopReason: text,
  /** The provider's own word. */
  rawStopReason: text,
  errorMessage: text,
  usage: lenient(Usage),
});
export type Reply = z.infer<typeof Reply>;

/** It has a usage if its tool asked a model, as a sub-agent does. */
const ToolResult = z.object({ role: z.literal("toolResult"), usage: lenient(Usage) });

export const PiMessage = z.discriminatedUnion("type", [
  z.object({ type: z.literal("session"), id: text }),
  z.object({ type: z.literal(["agent_start", "turn_start", "turn_end", "agent_settled"]) }),
  z.object({
    type: z.literal("message_update"),
    usage: lenient(Usage),
    assistantMessageEvent: z.object({ type: text, delta: text }),
  }),
  z.object({ type: z.literal("message_end"), message: z.union([Reply, ToolResult]) }),
  z.object({ type: z.literal("entry_appended"), entry: z.object({ usage: lenient(Usage) }) }),
  z.object({
    type: z.literal("tool_execution_start"),
    toolCallId: text,
    toolName: text,
    args: z.unknown().optional(),
  }),
  z.object({
    type: z.literal("tool_execution_end"),
    toolCallId: text,
    toolName: text,
    isError: lenient(z.boolean()),
    result: lenient(z.object({ content: Content })),
  }),
  z.object({
    type: z.literal("auto_retry_start"),
    attempt: amount,
    maxAttempts: amount,
    errorMessage: text,
  }),
  z.object({
    type: z.literal("compaction_end"),
    result: lenient(z.object({ usage: lenient(Usage) })),
  }),
]);

export function textsOf(content: Content): string[] {
  return content.flatMap(({ type, text }) => type === "text" && text ? [text] : []);
}
