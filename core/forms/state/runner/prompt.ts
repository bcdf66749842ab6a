// The text that a turn is given.

import type { Turn } from "../../../worker/agents/backend.ts";
import { MAX_PROMPT_BYTES, MiB } from "../../../base/limits.ts";
import { toBytes } from "../../../base/tags/byte_window.ts";
import { reminderPrompt } from "../language/reminder.ts";
import { insertedChars, render, substitutedRanges } from "../language/template.ts";
import type { PromptState } from "../scopes/scope.ts";
import type { Step } from "./step.ts";
import { templateVariables } from "./variables.ts";

const CUT_SHORT_NOTE = "Your last turn was interrupted before it finished. " +
  "Go on from where you were, without redoing what is done. The task again:\n\n";

export type Prompt = Pick<Turn, "prompt" | "substituted">;

/** Throws if no CLI would take it. */
export function promptFor(step: Step, state: PromptState): Prompt {
  const { reminder, cutShort } = step.agent.progress ?? {};
  const variables = templateVariables(step);
  if (insertedChars(state.body, variables) > MAX_PROMPT_BYTES) throw tooLarge();
  const template = cutShort ? CUT_SHORT_NOTE + state.body : state.body;
  const rendered = render(template, variables);
  if (rendered.slice(cutShort ? CUT_SHORT_NOTE.length : 0).trim() === "") {
    throw new Error("The prompt is empty. Give the state some text of its own, beside any input");
  }
  const prompt = reminder ? reminderPrompt(rendered, state.policy, reminder.problem) : rendered;
  if (toBytes(prompt).length > MAX_PROMPT_BYTES) throw tooLarge();
  // A reminder quotes the model's last answer.
  const ofReminder = reminder ? [{ from: rendered.length, to: prompt.length }] : [];
  return { prompt, substituted: [...substitutedRanges(template, variables), ...ofReminder] };
}

function tooLarge(): Error {
  return new Error(
    `The prompt is larger than the limit of ${MAX_PROMPT_BYTES / MiB} MiB. ` +
      "Put bulky data in a file and pass its path",
  );
}
