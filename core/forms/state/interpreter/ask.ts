import { decimalDigits } from "../../../base/ids.ts";
import { pickChoice } from "../../../engine/asks/choices.ts";
import { askFolderOf } from "../../../engine/asks/folder.ts";
import { type Agent, type AgentAsk, enter } from "../agent.ts";
import type { Ask } from "../language/move.ts";
import { type Change, type DecisionContext, fatal } from "./change.ts";

export const ASK_ADVICE = "Run it with --on-ask=pause, on a terminal, or under ray serve";

export function newAskId(
  agent: Agent,
  { nowMs, random }: Pick<DecisionContext, "nowMs" | "random">,
): string {
  // The id ends in nanoseconds, which the clock does not have.
  return `ask_${agent.id}_${nowMs}${decimalDigits(random, 6)}`;
}

/** An ask whose files are staged, or that is put for a second time, has its id already. */
export function openAsk(
  agent: Agent,
  asked: Ask & Partial<AgentAsk>,
  context: DecisionContext,
): Change {
  const { settings, nowMs } = context;
  const askId = asked.id ?? newAskId(agent, context);
  const ask = { ...asked, id: askId, folder: askFolderOf(agent.location.taskFolder, askId) };
  // Between a pause and its resume no process is there to keep a deadline.
  const timeout = settings.onAsk === "wait" ? ask.timeout : undefined;
  return {
    agent: { ...agent, status: "asking", ask },
    events: [{
      kind: "agent_ask_started",
      agent_id: agent.id,
      ask_id: askId,
      prompt: ask.question,
      next_state: ask.next,
      timeout: ask.timeout?.text ?? "",
      choices: ask.choices?.map(({ label }) => label) ?? [],
    }],
    effects: [{ kind: "open_ask", ask, expiresMs: timeout && nowMs + timeout.durationMs }],
  };
}

export function askAnswered(agent: Agent, ask: AgentAsk, answer: string): Change {
  const { next = ask.next, comment = answer } = pickChoice(ask.choices ?? [], answer) ?? {};
  return leaveAsk(agent, ask.id, next, { input: comment, askId: ask.id });
}

export function askTimedOut(agent: Agent, ask: AgentAsk): Change {
  if (ask.timeoutNext !== undefined) return leaveAsk(agent, ask.id, ask.timeoutNext, { input: "" });
  const cause = `its ask timed out: nobody answered within ${ask.timeout?.text}. ` +
    "Give the <ask> a timeout_next state to go on without an answer";
  return fatal(agent, "ask_timeout", cause);
}

function leaveAsk(agent: Agent, askId: string, state: string, inputs: Agent["inputs"]): Change {
  return {
    agent: enter(agent, { ...agent.location, state }, inputs),
    events: [{ kind: "agent_ask_resumed", agent_id: agent.id, ask_id: askId }],
    effects: [{ kind: "queue" }],
  };
}
