// The values that flags and config share. Each message finishes the sentence "<name> ...".

import * as z from "zod";

const expecting = (what: string) => ({ error: `must be ${what}` });

function number(what: string, isValid: (value: number) => boolean): z.ZodNumber {
  return z.number(expecting(what)).refine(isValid, expecting(what));
}

export const Text = z.string(expecting("text, in quotes"));
export const Texts = z.array(Text, expecting('a list of texts, such as ["one", "two"]'));
export const Switch = z.boolean(expecting("true or false"));
export const Budget = number(
  "a number of US dollars, 0 or more (0 is unlimited)",
  (usd) => usd >= 0,
);
export const Timeout = number(
  "a number of seconds, 0 or more (0 is none)",
  (seconds) => seconds >= 0,
);
export const Port = number(
  "a whole number from 1 to 65535",
  (port) => Number.isInteger(port) && port >= 1 && port <= 65535,
);

export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export const Effort = oneOf(EFFORTS);

export function oneOf<const Word extends string>(words: readonly Word[]) {
  return z.enum(words, expecting(`one of ${words.join(", ")}`));
}
