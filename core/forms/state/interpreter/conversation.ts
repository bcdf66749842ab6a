// Which conversation an agent is in after a turn.

import type { Conversation } from "../../../worker/agents/backend.ts";
import type { Agent } from "../agent.ts";

/** The state's next turn, if it needs one, goes on in this conversation. */
export function goOnIn(agent: Agent, conversation: Conversation): Agent {
  const { history } = agent.place;
  if (history.kind === "continue" && history.conversation.id === conversation.id) {
    return { ...agent, place: { ...agent.place, history: { ...history, conversation } } };
  }
  return { ...agent, progress: { ...agent.progress, conversation } };
}

/** The state is done: the conversation it began is now the agent's own. */
export function adoptConversation(agent: Agent): Agent {
  const conversation = agent.progress?.conversation;
  const history = conversation ? { kind: "continue", conversation } as const : agent.place.history;
  return { ...agent, place: { ...agent.place, history }, progress: undefined };
}

/**
 * A turn failed and reported its cost, so the state starts over from where it first started.
 * A reminder, or the rest of a turn that the budget cut, only makes sense where it was.
 */
export function startOver(agent: Agent): Agent {
  const { progress } = agent;
  if (!progress || progress.reminder || progress.cutShort) return agent;
  return { ...agent, progress: { ...progress, conversation: undefined } };
}
