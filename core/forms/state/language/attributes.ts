// Which attributes each tag takes. Runs and lint both use this table.

import type { Tag, TagName } from "../../../base/tags/tags.ts";
import { quote } from "../scopes/problems.ts";
import { badOutput } from "./rejection.ts";

const DEADLINE = ["timeout", "timeout_next"];
const FORK = ["next", "input", "cd", "task"];
const UPLOADS = ["slots", "bucket", "max_count", "max_size", "max_total_size", "mime"];

export const TAG_ATTRIBUTES: Record<TagName, readonly string[]> = {
  "goto": ["input"],
  "reset": ["input", "cd", "task"],
  "call": ["return", "input"],
  "function": ["return", "input"],
  "fork": FORK,
  "result": [],
  "ask": [
    "next",
    "choices",
    ...DEADLINE,
    "who",
    "diff",
    "display_files",
    ...UPLOADS.map((u) => `upload_${u}`),
  ],
  "call-workflow": ["return", "input"],
  "function-workflow": ["return", "input", "cd"],
  "fork-workflow": [...FORK, "workspace"],
  "reset-workflow": ["input", "cd", "task"],
  "join": [],
  "sleep": ["for", "until", "input"],
  "wait": ["event", "key", ...DEADLINE],
};

/** The names among `attributes` that mean nothing on this tag. A `<fork>`'s others are variables. */
export function strayAttributes(tag: TagName, attributes: ReadonlyMap<string, string>): string[] {
  if (tag === "fork") return [];
  return [...attributes.keys()].filter((name) => !TAG_ATTRIBUTES[tag].includes(name));
}

/** What to do about an attribute of ours on the wrong tag. Unset for a name that no tag takes. */
export function fixForMisplaced(attribute: string): string | undefined {
  const tags = Object.entries(TAG_ATTRIBUTES).filter(([, names]) => names.includes(attribute));
  if (tags.length === 0) return undefined;
  return `Remove it, or use a tag that takes it: ${tags.map(([tag]) => `<${tag}>`).join(", ")}`;
}

/** The malformed attributes whose loss would matter: ours, and any variable of a `<fork>`. */
export function malformedAttributes(tag: TagName, malformed: string[] = []): string[] {
  return malformed.filter((name) => tag === "fork" || fixForMisplaced(name) !== undefined);
}

export function fixForMalformed(attribute: string): string {
  return `Write ${attribute}="value", with straight quotes and no space around the =`;
}

/** Whether a variable of this name would decide what code a process runs. */
export function isReservedVariable(name: string): boolean {
  return /^(BASH|LD_|DYLD_)|^(ENV|PATH|HOME|IFS|SHELLOPTS|NODE_OPTIONS)$/.test(name);
}

export function forkVariableNames(attributes: Tag["attributes"]): string[] {
  // With any other value, `workspace` is a variable like the rest.
  const ours = attributes.get("workspace") === "own" ? [...FORK, "workspace"] : FORK;
  return [...attributes.keys()].filter((name) => !ours.includes(name));
}

/** The variables that a `<fork>` passes to its child agent's first state. */
export function forkAttributes(fork: Tag): Record<string, string> {
  const passed = forkVariableNames(fork.attributes)
    .map((name) => [name, fork.attributes.get(name)!] as const);
  for (const [name, value] of passed) {
    if (isReservedVariable(name)) {
      const cause = `The <fork> attribute ${quote(name)} would take over the child agent's process`;
      throw badOutput(cause, "Give it another name");
    }
    if (name.includes("=") || name.includes("\0") || value.includes("\0")) {
      const cause = `The <fork> attribute ${quote(name)} cannot be an environment variable`;
      throw badOutput(cause, "Remove any NUL character, and any = from its name");
    }
  }
  return Object.fromEntries(passed);
}
