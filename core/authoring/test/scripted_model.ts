import type { Backend, Conversation, History } from "../../worker/agents/backend.ts";
import type { Agent } from "../../forms/state/agent.ts";
import type { CueSheet } from "./cue_sheet.ts";
import { checkContains } from "./differences.ts";
import { runSnippet } from "./snippets.ts";
import type { Reply } from "./test_case.ts";

interface ModelParts {
  replies: CueSheet<Reply>;
  agentOf(id: string): Agent;
  scratchDir: string;
  fail(difference: unknown): void;
}

/** A backend whose every turn is the test's next reply. It costs nothing. */
export function scriptedModel({ replies, agentOf, scratchDir, fail }: ModelParts): Backend {
  let conversations = 0;
  const conversationAfter = (history: History): Conversation =>
    history.kind === "continue"
      ? history.conversation
      : { id: `conversation-${++conversations}`, reportedCostUsd: 0, contextTokens: 0 };

  return {
    async runTurn(slot, turn, observe) {
      try {
        const reply = replies.take(agentOf(turn.env.RAYMOND_AGENT_ID ?? ""), "needs a reply");
        checkContains("the prompt", turn.prompt, reply.promptContains);
        if (reply.run) await runSnippet(slot, "run", reply.run, { ...turn, scratchDir });
        const { text, error } = reply;
        if (error !== undefined) {
          return { kind: "failed", message: error, permanent: false, costUsd: 0 };
        }
        await observe({ kind: "text", text });
        return {
          kind: "answered",
          text,
          costUsd: 0,
          conversation: conversationAfter(turn.history),
        };
      } catch (difference) {
        fail(difference);
        return { kind: "failed", message: "the test has failed", permanent: true, costUsd: 0 };
      } finally {
        slot.release();
      }
    },
  };
}
