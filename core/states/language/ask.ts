import { MAX_DURATION_DAYS, parseDuration } from "../../duration.ts";
import { quote } from "../scopes/problems.ts";
import { readAskFiles } from "./ask_files.ts";
import type { Ask } from "./move.ts";
import { badOutput } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";
import type { Tag } from "./tags.ts";

export function readAsk(tag: Tag, question: string, resolver: Resolver): Ask {
  const next = resolver.requiredState(tag, "next");
  const timeout = tag.attributes.get("timeout");
  const timeoutNext = tag.attributes.get("timeout_next");
  const files = readAskFiles(tag.attributes);
  return {
    question,
    next,
    ...timeout !== undefined && { timeout: readTimeout(timeout.trim()) },
    ...timeoutNext !== undefined &&
      { timeoutNext: resolver.state(timeoutNext, "timeout_next of <ask>") },
    ...files && { files },
  };
}

function readTimeout(text: string): Ask["timeout"] {
  const durationMs = parseDuration(text);
  if (durationMs !== undefined) return { text, durationMs };
  throw badOutput(
    `The <ask> cannot have ${quote(text)} as its timeout`,
    `Write a duration above 0 and up to ${MAX_DURATION_DAYS}d, such as 90s, 2h15m or 3d`,
  );
}
