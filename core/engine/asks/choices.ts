// An ask's `choices="approve:SHIP,reject:FIX"`, and the answers that pick one.

import { RaylineError } from "../../base/errors.ts";

export type Choice = { label: string; next: string };

/** If the tag has `next`, a `choices` with no states in it is ignored, as Raymond ignores it. */
export function choicesOf(attributes: ReadonlyMap<string, string>): string | undefined {
  const text = attributes.get("choices");
  return attributes.has("next") && !text?.includes(":") ? undefined : text;
}

/** Unset unless every item is `label:STATE` and no label is repeated. */
export function splitChoices(text: string): Choice[] | undefined {
  const choices = text.split(",").map((item) => {
    const [label = "", next = "", ...rest] = item.split(":").map((part) => part.trim());
    return label && next && rest.length === 0 ? { label, next } : undefined;
  });
  const labels = new Set(choices.map((choice) => choice?.label.toLowerCase()));
  return labels.has(undefined) || labels.size < choices.length ? undefined : choices as Choice[];
}

/** An answer opens with a whole label, so "no" never picks "note" and "approved?" picks nothing. */
export function pickChoice<Option extends { label: string }>(
  choices: Option[],
  answer: string,
): (Option & { comment: string }) | undefined {
  const text = answer.trim();
  for (const choice of choices.toSorted((a, b) => b.label.length - a.label.length)) {
    if (text.slice(0, choice.label.length).toLowerCase() !== choice.label.toLowerCase()) continue;
    const rest = text.slice(choice.label.length);
    const [separator] = /^(?:[:,]\s*|[.!]?(?:\s+|$))/.exec(rest) ?? [];
    if (separator !== undefined) return { ...choice, comment: rest.slice(separator.length) };
  }
}

/**
 * An answer as one text, as a person could have typed it. No label holds a colon, so the one after
 * `choice` keeps the comment from being read as more of a label.
 */
export function answerText(
  ask: { choices?: { label: string }[] },
  { choice, response = "" }: { choice?: string; response?: string },
): string {
  if (choice === undefined) return response;
  const label = findChoice(ask, choice);
  return response.trim() ? `${label}: ${response}` : label;
}

/** The label as the ask spells it. Throws if it has no such choice. */
export function findChoice(
  { choices = [] }: { choices?: { label: string }[] },
  choice: string,
): string {
  const labels = choices.map(({ label }) => label);
  const found = labels.find((label) => label.toLowerCase() === choice.trim().toLowerCase());
  if (found !== undefined) return found;
  throw new RaylineError({
    code: "bad_request",
    message: labels.length > 0
      ? `The choice must be one of: ${labels.join(", ")}`
      : "This takes no choice. Send the answer alone",
    details: { constraint: "choice", choices: labels },
  });
}
