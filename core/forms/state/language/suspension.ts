// The tags that suspend an agent: until its child agents end, until a time, or until an event.

import { parseInstant } from "../../../base/duration.ts";
import { isAwaitable } from "../../../engine/events.ts";
import { MAX_NAME_CHARS } from "../../../base/limits.ts";
import { quote } from "../scopes/problems.ts";
import type { Tag } from "../../../base/tags/tags.ts";
import { readDeadline, readDuration } from "./ask.ts";
import type { Rest } from "./move.ts";
import { badOutput } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";

/** `carried` is the tag's input, or what the script wrote to RAY_OUTPUT. */
export function readSuspension(tag: Tag, carried: string, resolver: Resolver): Rest {
  const next = resolver.state(tag.content, `target of <${tag.name}>`);
  if (tag.name === "join") return { kind: "join", next };
  if (tag.name === "sleep") {
    return { kind: "sleep", next, ...readWakeTime(tag), ...carried && { input: carried } };
  }
  const event = tag.attributes.get("event")?.trim();
  // A key is often data, such as a commit's id, so RAY_OUTPUT may bring it.
  const key = tag.attributes.get("key") ?? carried.trim();
  if (!event || ![event, key].every(isAwaitable)) {
    throw badOutput(
      `The <wait> tag needs an event, and it and its key may have ${MAX_NAME_CHARS} characters`,
      'Write it like <wait event="ci_done" key="abc">NEXT</wait>',
    );
  }
  return { kind: "wait", next, event, key, ...readDeadline(tag, resolver) };
}

function readWakeTime(tag: Tag): { durationMs: number } | { dueMs: number } {
  const [duration, until] = [tag.attributes.get("for"), tag.attributes.get("until")];
  if ((duration === undefined) === (until === undefined)) {
    throw badOutput(
      "The <sleep> tag needs exactly one of for and until",
      'Write it like <sleep for="10m">NEXT</sleep>',
    );
  }
  if (until === undefined) return { durationMs: readDuration(tag, "for").durationMs };
  const dueMs = parseInstant(until);
  if (dueMs !== undefined) return { dueMs };
  throw badOutput(
    `The <sleep> cannot have ${quote(until)} as its until`,
    "Write an RFC 3339 time with its zone, such as 2030-01-31T09:00:00Z",
  );
}
