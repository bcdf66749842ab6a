// The parts of an agent's messages that we read. Anything else in them is ignored.

import * as z from "zod";
import type { Json } from "../../../base/json.ts";
import { amount, lenient, text } from "../messages.ts";

const json = z.custom<Json>().optional();

export const ToolCall = z.object({
  toolCallId: z.string(),
  name: text,
  kind: text,
  title: text,
  status: text,
  rawInput: json,
  rawOutput: json,
  content: lenient(z.array(z.object({
    type: text,
    content: lenient(z.object({ text })),
    path: text,
    oldText: text,
    newText: text,
  }))),
  /** Where Codex puts a command's output. */
  _meta: lenient(z.object({ terminal_output_delta: lenient(z.object({ data: text })) })),
});
export type ToolCall = z.infer<typeof ToolCall>;

export const Update = z.discriminatedUnion("sessionUpdate", [
  z.object({
    sessionUpdate: z.enum(["agent_message_chunk", "agent_thought_chunk"]),
    messageId: text,
    content: z.object({ text }),
  }),
  ToolCall.extend({ sessionUpdate: z.enum(["tool_call", "tool_call_update"]) }),
  z.object({
    sessionUpdate: z.literal("usage_update"),
    used: amount,
    cost: lenient(z.object({ amount: z.number().nonnegative(), currency: z.literal("USD") })),
  }),
  z.object({ sessionUpdate: z.literal("notice"), title: z.string(), description: text }),
]);
export type Update = z.infer<typeof Update>;

export const UpdateNotification = z.object({
  method: z.literal("session/update"),
  params: z.object({ sessionId: z.string(), update: Update }),
});

const Usage = z.object({
  inputTokens: amount,
  outputTokens: amount,
  cachedReadTokens: amount,
  cachedWriteTokens: amount,
  totalTokens: amount,
});
export type Usage = z.infer<typeof Usage>;

export const PromptResponse = z.object({
  result: z.object({ stopReason: z.string(), usage: lenient(Usage) }),
});

const offered = lenient(z.object({}));

export const Initialized = z.object({
  protocolVersion: z.unknown().optional(),
  agentInfo: lenient(z.object({ name: text })),
  agentCapabilities: lenient(z.object({
    loadSession: lenient(z.boolean()),
    sessionCapabilities: lenient(
      z.object({ resume: offered, fork: offered, list: offered, close: offered }),
    ),
  })),
  /** An extension of Codex's, for messages in mid-turn. */
  _meta: lenient(z.object({ steering: lenient(z.object({ supported: lenient(z.boolean()) })) })),
}).catch({});
export type Initialized = z.infer<typeof Initialized>;

const Choice = z.object({ value: text });

/** The answer to opening a session or to changing one of its settings. */
export const SessionState = z.object({
  sessionId: text,
  modes: offered,
  configOptions: lenient(z.array(z.object({
    id: z.string(),
    category: text,
    currentValue: text,
    /** Choices, or groups of them. */
    options: lenient(z.array(Choice.extend({ options: lenient(z.array(Choice)) }))),
  }))),
}).catch({});
export type SessionState = z.infer<typeof SessionState>;
