// What each tag means, once it is known to be allowed.

import { basename } from "node:path";
import { parseInstant } from "../../../base/duration.ts";
import { MAX_NAME_CHARS } from "../../../base/limits.ts";
import type { Tag } from "../../../base/tags/tags.ts";
import { isAwaitable } from "../../../engine/events.ts";
import { kindOf, lastSegment } from "../scopes/location.ts";
import { quote } from "../scopes/problems.ts";
import { PROMPT_EXTENSION, withoutExtension } from "../scopes/scope.ts";
import { readAsk, readDeadline, readDuration } from "./ask.ts";
import { forkAttributes } from "./attributes.ts";
import type { Destination, Fork, Move, Suspension } from "./move.ts";
import { badOutput } from "./rejection.ts";
import type { Resolver } from "./resolver.ts";

/** `carried` is the tag's payload, question or input, in its final form. */
export async function moveOf(tag: Tag, carried: string, resolver: Resolver): Promise<Move> {
  switch (tag.name) {
    case "result":
      return { kind: "result", payload: carried };
    case "ask":
      return { kind: "ask", ask: readAsk(tag, carried, resolver) };
    case "join":
    case "sleep":
    case "wait":
      return { kind: "suspension", suspension: readSuspension(tag, carried, resolver) };
    case "goto":
      return { kind: "goto", to: await destinationOf(tag, carried, resolver) };
    case "reset":
    case "reset-workflow": {
      const to = await destinationOf(tag, carried, resolver);
      return { kind: "reset", to, ...cdOf(tag), newTask: tag.attributes.get("task") === "new" };
    }
    case "call":
    case "call-workflow":
    case "function":
    case "function-workflow":
      return await callOf(tag, carried, resolver);
    case "fork":
    case "fork-workflow": {
      const next = { state: resolver.requiredState(tag, "next") };
      return {
        kind: "fork",
        children: [await childAgentOf(tag, carried, resolver)],
        next,
        multi: false,
      };
    }
  }
}

export async function childAgentOf(tag: Tag, input: string, resolver: Resolver): Promise<Fork> {
  const to = await destinationOf(tag, input, resolver);
  return {
    to,
    name: childAgentName(tag, to),
    ...cdOf(tag),
    inheritTask: tag.attributes.get("task") === "inherit",
    ...tag.attributes.get("workspace") === "own" && { hasOwnWorkspace: true },
    attributes: tag.name === "fork" ? forkAttributes(tag) : {},
  };
}

async function callOf(tag: Tag, input: string, resolver: Resolver): Promise<Move> {
  const returnState = resolver.requiredState(tag, "return");
  return {
    kind: tag.name.startsWith("call") ? "call" : "function",
    to: await destinationOf(tag, input, resolver),
    returnState,
    ...tag.name === "function-workflow" && cdOf(tag),
  };
}

async function destinationOf(tag: Tag, input: string, resolver: Resolver): Promise<Destination> {
  return { ...await resolver.target(tag), ...input && { input } };
}

function cdOf(tag: Tag): { cd?: string } {
  const cd = tag.attributes.get("cd");
  if (cd?.includes("\0")) {
    throw badOutput(`The cd of <${tag.name}> holds a NUL character`, "Remove it");
  }
  return cd ? { cd } : {};
}

function childAgentName(tag: Tag, { scope, state }: Destination): string {
  if (scope === undefined || tag.content.trim().endsWith(PROMPT_EXTENSION)) {
    return withoutExtension(state);
  }
  const kind = kindOf(scope);
  if (kind === "directory") return basename(scope);
  // An agent's id goes into paths, and a decoded segment could hold a slash.
  return withoutExtension(basename(kind === "url" ? lastSegment(new URL(scope)) : scope));
}

// The tags that suspend an agent: until its child agents end, until a time, or until an event.

/** `carried` is the tag's input, or what the script wrote to RAY_OUTPUT. */
function readSuspension(tag: Tag, carried: string, resolver: Resolver): Suspension {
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
