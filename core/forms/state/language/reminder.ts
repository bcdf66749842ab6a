import type { PolicyEntry } from "../scopes/scope.ts";
import { formatEntry } from "./policy.ts";

/** The prompt for another turn, after an answer that led nowhere because of `problem`. */
export function reminderPrompt(
  renderedPrompt: string,
  policy: readonly PolicyEntry[],
  problem: string,
): string {
  const listed = policy.map((entry, index) => `${index + 1}. ${formatEntry(entry)}`);
  const which = listed.length > 0
    ? "from this list, filling in any ... yourself"
    : "as the task says";
  return [
    renderedPrompt,
    "---",
    `Your last answer could not be used: ${problem}`,
    `Answer again with exactly one transition tag ${which}. ` +
    "Quote no other tag, not even as an example.",
    ...listed.length > 0 ? [listed.join("\n")] : [],
  ].join("\n\n");
}
