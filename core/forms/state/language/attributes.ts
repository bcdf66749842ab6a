// Which attributes each tag takes. Runs and lint both judge by this.

import type { TagName } from "../../../base/tags/tags.ts";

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
  "ask": ["next", "choices", ...DEADLINE, "display_files", ...UPLOADS.map((u) => `upload_${u}`)],
  "call-workflow": ["return", "input"],
  "function-workflow": ["return", "input", "cd"],
  "fork-workflow": FORK,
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
  const takers = Object.entries(TAG_ATTRIBUTES).filter(([, names]) => names.includes(attribute));
  if (takers.length === 0) return undefined;
  return `Remove it, or use a tag that takes it: ${takers.map(([tag]) => `<${tag}>`).join(", ")}`;
}
