// The values that flags and config share. Each message finishes the sentence "<name> ...".

import * as z from "zod";
import { parseDuration } from "../core/base/duration.ts";
import { type Json, parseJson } from "../core/base/json.ts";
import { MAX_DURATION_MS } from "../core/base/limits.ts";
import { EFFORTS } from "../core/worker/agents/registry.ts";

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

export const Effort = oneOf(EFFORTS);

export function oneOf<const Word extends string>(words: readonly Word[]) {
  return z.enum(words, expecting(`one of ${words.join(", ")}`));
}

export const Count = number(
  "a whole number, 0 or more",
  (count) => Number.isSafeInteger(count) && count >= 0,
);
export const Seconds = number("a number of seconds above 0", (seconds) => seconds > 0);
export const DatabaseTimeout = number(
  "a number of seconds from 2 to 3600",
  (seconds) => seconds >= 2 && seconds <= 3600,
);
export const DurationMs = number(
  "a whole number of milliseconds, from 1 to 3650 days",
  (durationMs) => Number.isInteger(durationMs) && durationMs >= 1 && durationMs <= MAX_DURATION_MS,
);
export const RetentionDays = number(
  "a whole number of days from 1 to 36500",
  (days) => Number.isInteger(days) && days >= 1 && days <= 36500,
);
export const Positive = number(
  "a whole number above 0",
  (count) => Number.isSafeInteger(count) && count > 0,
);
export const LogFormat = oneOf(["text", "json"]);
export const Duration = z.string().transform(parseDuration).pipe(
  z.number(expecting("a duration such as 90s, 15m or 1h30m")),
);
export const WebAddress = z.string(expecting("a URL, in quotes")).refine(
  (url) => /^https?:$/.test(URL.parse(url)?.protocol ?? ""),
  expecting("a URL that starts with http:// or https://"),
);
export const Sample = number("a number from 0 to 1", (share) => share >= 0 && share <= 1);

// The empty string is part of every name, so it would mask every value.
export const MaskedName = Text.trim().min(1, "must not be empty");

export const JsonText = z.string().transform((text, context): Json => {
  try {
    return parseJson(text);
  } catch {
    context.addIssue("must be JSON");
    return z.NEVER;
  }
});

/** Any value of the config, with its dates as text. */
export const TomlJson = z.custom<Json>().transform((value): Json =>
  JSON.parse(JSON.stringify(value))
);
