import { once } from "node:events";

const TURN_COST_USD = 0.01;

/**
 * A backend whose model is the function `reply`. That gives the answer's text, a whole result, or
 * `{ hang: true }` for a turn that spends and then never ends.
 */
export function scriptedBackend(reply) {
  const turns = [];
  let conversations = 0;
  return {
    turns,
    async runTurn(slot, turn, observe) {
      slot.release();
      turns.push(turn);
      const before = turn.history.conversation;
      const conversation = {
        id: turn.history.kind === "continue" ? before.id : `c${++conversations}`,
        reportedCostUsd: 0,
        contextTokens: (before?.contextTokens ?? 0) + 100,
      };
      const answer = await reply(turn, turns.length);
      if (answer.hang) {
        await observe({ kind: "spending", costUsd: 0, conversation });
        if (!turn.signal.aborted) await once(turn.signal, "abort");
        return { kind: "stopped", costUsd: 0, conversation };
      }
      if (typeof answer !== "string") return { costUsd: 0, conversation, ...answer };
      await observe({ kind: "text", text: answer });
      return { kind: "answered", text: answer, costUsd: TURN_COST_USD, conversation };
    },
  };
}
