// The transitions that a state declares or spells out, found without running it.

import { scanTags } from "../../../base/tags/tag_scanner.ts";
import {
  isSuspensionTag,
  isTagName,
  type Tag,
  TAG_CONTENT,
  type TagName,
} from "../../../base/tags/tags.ts";
import type { PolicyEntry, PromptState, ScriptState, State } from "../scopes/scope.ts";

export interface WrittenTag {
  tag: TagName;
  /** A state's name or a locator, trimmed. Unset if the tag takes none or a policy leaves it open. */
  target?: string;
  attributes: ReadonlyMap<string, string>;
  malformed?: Tag["malformed"];
  when?: PolicyEntry["when"];
  line: number;
  isInPolicy: boolean;
}

export function writtenTags(state: State): WrittenTag[] {
  if (state.type === "broken") return [];
  if (state.type === "script") return fromBody(state);
  if (state.policy.length > 0) return state.policy.flatMap(fromEntry);
  // A typed answer is never searched for tags, and with no policy it is the result.
  return state.output
    ? fromEntry({ tag: "result", attributes: {}, line: state.line })
    : fromBody(state);
}

/** Whether a shell, `printf` or a template fills in this text only when the state runs. */
export function isComputed(text: string): boolean {
  return /\$|\{\{|%s/.test(text);
}

function fromEntry({ tag, target, when, attributes, line }: PolicyEntry): WrittenTag[] {
  if (!isTagName(tag)) return [];
  return [{
    tag,
    target: TAG_CONTENT[tag] === "payload" ? undefined : target?.trim(),
    attributes: new Map(Object.entries(attributes)),
    when,
    line,
    isInPolicy: true,
  }];
}

function fromBody(state: PromptState | ScriptState): WrittenTag[] {
  const text = state.type === "script" ? state.body.replace(/[\\`]"/g, '"') : state.body;
  const linesAbove = lineCounter(text);
  return scanTags(text).tags.flatMap((tag) => {
    const above = linesAbove(tag);
    const target = TAG_CONTENT[tag.name] === "payload" ? undefined : tag.content.trim();
    // Only a policy makes these count in a prompt, and in a script XML may hold them.
    if (isSuspensionTag(tag) && (state.type === "prompt" || !/^[^\s<>]+$/.test(target ?? ""))) {
      return [];
    }
    // Prose that mentions a tag opens one, which runs on to the end of the next real one.
    if (target?.includes("\n") || target?.includes(`<${tag.name}`)) return [];
    const line = state.bodyLine === undefined ? state.line : state.bodyLine + above;
    const { name, attributes, malformed } = tag;
    return [{ tag: name, target, attributes, malformed, line, isInPolicy: false }];
  });
}

/** The scanner keeps no positions, but gives tags in order. Ask about each in that order. */
function lineCounter(text: string): (tag: Tag) => number {
  let cursor = 0;
  let lines = 0;
  return ({ name }) => {
    const opening = new RegExp(`<${name}[\\s>]`, "g");
    opening.lastIndex = cursor;
    const after = (opening.exec(text)?.index ?? cursor) + 1;
    lines += text.slice(cursor, after).split("\n").length - 1;
    cursor = after;
    return lines;
  };
}

// All that lint, diagram and convert know of each tag, beyond what its content is.

export interface TagShape {
  /**
   * What becomes of the agent. It `moves` to the target with its stack, `calls` the target and is
   * returned to, `forks` a child agent there, `waits` to go on, `returns` to its caller, or
   * `leaves` the workflow and its stack for good.
   */
  flow: "moves" | "calls" | "forks" | "waits" | "returns" | "leaves";
  /** How the edge to its target is drawn. */
  dashed?: boolean;
  /** The attributes that name where the same agent goes on, and how each is drawn. */
  onward?: Record<string, { label: string; dashed: boolean }>;
  /** The values that its `task` attribute may have. */
  tasks?: readonly string[];
}

export const TASK_VALUES: readonly string[] = ["new", "inherit"];

const CALL: TagShape = { flow: "calls", onward: { return: { label: "return", dashed: true } } };
const FORK: TagShape = {
  flow: "forks",
  dashed: true,
  onward: { next: { label: "fork next", dashed: false } },
  tasks: TASK_VALUES,
};

export const TAG_SHAPES: Record<TagName, TagShape> = {
  "goto": { flow: "moves" },
  "reset": { flow: "moves", dashed: true, tasks: ["new"] },
  "call": CALL,
  "function": CALL,
  "fork": FORK,
  "result": { flow: "returns" },
  "ask": {
    flow: "waits",
    onward: {
      next: { label: "ask", dashed: false },
      timeout_next: { label: "ask timeout", dashed: true },
    },
  },
  "call-workflow": CALL,
  "function-workflow": CALL,
  "fork-workflow": FORK,
  "reset-workflow": { flow: "leaves", dashed: true, tasks: ["new"] },
  "join": { flow: "moves" },
  "sleep": { flow: "moves" },
  "wait": { flow: "moves", onward: { timeout_next: { label: "wait timeout", dashed: true } } },
};
