import type { Conversation, Turn } from "./backend.ts";

/** A call into a workflow with another backend brings a conversation that it cannot read. */
export function withOwnHistory(turn: Turn, backend: Conversation["backend"]): Turn {
  const isForeign = "conversation" in turn.history && turn.history.conversation.backend !== backend;
  return isForeign ? { ...turn, history: { kind: "fresh" } } : turn;
}
