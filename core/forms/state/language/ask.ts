import { flawInName } from "../../../engine/asks/constraints.ts";
import { MAX_DURATION_DAYS, parseDuration } from "../../../base/duration.ts";
import { quote } from "../scopes/problems.ts";
import { readAskFiles } from "./ask_files.ts";
import { type Choice, choicesOf, splitChoices } from "../../../engine/asks/choices.ts";
import type { Ask, Deadline } from "./move.ts";
import { badOutput } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";
import type { Tag } from "../../../base/tags/tags.ts";

export function readAsk(tag: Tag, question: string, resolver: Resolver): Ask {
  const choices = readChoices(tag, resolver);
  const files = readAskFiles(tag.attributes);
  for (const { name } of files?.slots ?? []) {
    const isShown = files?.display.some(({ label }) => label === name);
    const flaw = isShown ? "is also the name of a file that it shows" : flawInName(name);
    if (flaw) {
      throw badOutput(`The slot ${quote(name)} of the <ask> ${flaw}`, "Give the slot another name");
    }
  }
  return {
    question,
    ...choices ? { next: "", choices } : { next: resolver.requiredState(tag, "next") },
    ...readDeadline(tag, resolver),
    ...files && { files },
  };
}

function readChoices({ attributes }: Tag, resolver: Resolver): Choice[] | undefined {
  const text = choicesOf(attributes);
  if (text === undefined) return undefined;
  const choices = splitChoices(text);
  if (!choices) {
    throw badOutput(
      `The <ask> cannot have ${quote(text)} as its choices`,
      'Give each a label of its own and a state, as in "approve:SHIP,reject:FIX"',
    );
  }
  return choices.map(({ label, next }) => ({
    label,
    next: resolver.state(next, `choice ${quote(label)} of <ask>`),
  }));
}

export function readDeadline(tag: Tag, resolver: Resolver): Deadline {
  const timeoutNext = tag.attributes.get("timeout_next");
  return {
    ...tag.attributes.has("timeout") && { timeout: readDuration(tag, "timeout") },
    ...timeoutNext !== undefined &&
      { timeoutNext: resolver.state(timeoutNext, `timeout_next of <${tag.name}>`) },
  };
}

export function readDuration(tag: Tag, attribute: string): { text: string; durationMs: number } {
  const text = tag.attributes.get(attribute)?.trim() ?? "";
  const durationMs = parseDuration(text);
  if (durationMs !== undefined) return { text, durationMs };
  throw badOutput(
    `The <${tag.name}> cannot have ${quote(text)} as its ${attribute}`,
    `Write a duration above 0 and up to ${MAX_DURATION_DAYS}d, such as 90s, 2h15m or 3d`,
  );
}
