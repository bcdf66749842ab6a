import { askFolderOf } from "../../../engine/asks/folder.ts";
import { RaylineError } from "../../../base/errors.ts";
import { decimalDigits } from "../../../base/ids.ts";
import { type Agent, enter, type PutAsk } from "../agent.ts";
import { pickChoice } from "../../../engine/asks/choices.ts";
import type { Ask } from "../language/move.ts";
import { type Change, fatal, pause, type Situation } from "./change.ts";

export const ASK_ADVICE = "Run it with --on-ask=pause, on a terminal, or under ray serve";

export function newAskId(
  agent: Agent,
  { nowMs, random }: Pick<Situation, "nowMs" | "random">,
): string {
  // The id ends in nanoseconds, which the clock does not have.
  return `ask_${agent.id}_${nowMs}${decimalDigits(random, 6)}`;
}

/** An ask whose files are staged, or that is put for a second time, has its id already. */
export function openAsk(agent: Agent, asked: Ask & Partial<PutAsk>, situation: Situation): Change {
  const { settings, nowMs } = situation;
  if (settings.onAsk === "reject") {
    return pause(
      agent,
      "validation_error",
      `it asks a question, and nobody can answer. ${ASK_ADVICE}`,
    );
  }
  const askId = asked.id ?? newAskId(agent, situation);
  const ask = {
    ...asked,
    id: askId,
    folder: askFolderOf(agent.place.taskFolder, askId),
    putMs: nowMs,
  };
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
    effects: [{
      kind: "open_ask",
      askId,
      expiresMs: timeout && nowMs + timeout.durationMs,
    }],
  };
}

export function askAnswered(agent: Agent, ask: Ask, askId: string, answer: string): Change {
  if (!ask.choices) return leaveAsk(agent, askId, ask.next, { input: answer, askId });
  const picked = pickChoice(ask.choices, answer);
  if (picked) return leaveAsk(agent, askId, picked.next, { input: picked.comment, askId });
  const choices = ask.choices.map(({ label }) => label);
  throw new RaylineError({
    code: "bad_request",
    message: `The answer must start with one of: ${choices.join(", ")}`,
    hint: "A comment may follow it",
    details: { constraint: "choice", choices },
  });
}

export function askTimedOut(agent: Agent, ask: Ask, askId: string): Change {
  if (ask.timeoutNext !== undefined) return leaveAsk(agent, askId, ask.timeoutNext, { input: "" });
  const cause = `its ask timed out: nobody answered within ${ask.timeout?.text}. ` +
    "Give the <ask> a timeout_next state to go on without an answer";
  return fatal(agent, "ask_timeout", cause);
}

function leaveAsk(agent: Agent, askId: string, state: string, given: Agent["given"]): Change {
  return {
    agent: enter(agent, { ...agent.place, state }, given),
    events: [{ kind: "agent_ask_resumed", agent_id: agent.id, ask_id: askId }],
    effects: [{ kind: "queue" }],
  };
}
