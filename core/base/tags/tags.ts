/** Every transition tag, with what its content is. */
export const TAG_CONTENT = {
  "goto": "state",
  "reset": "state",
  "call": "state",
  "function": "state",
  "fork": "state",
  "result": "payload",
  "ask": "payload",
  "call-workflow": "locator",
  "function-workflow": "locator",
  "fork-workflow": "locator",
  "reset-workflow": "locator",
  "join": "state",
  "sleep": "state",
  "wait": "state",
} as const;

/** The attributes whose value is a state of the emitting scope. */
export const STATE_ATTRIBUTES: readonly string[] = ["return", "next", "timeout_next"];

export type TagName = keyof typeof TAG_CONTENT;

export interface Tag {
  name: TagName;
  attributes: ReadonlyMap<string, string>;
  /** The names that were meant as attributes but lack the form `name="value"`, as in `cd=wt`. */
  malformed?: string[];
  /** Set on an empty tag that stands for a join, sleep or wait which was past the limits. */
  isOverLimit?: boolean;
  /** Verbatim. */
  content: string;
  /** Whether it begins inside another tag or inside a print. */
  nested: boolean;
}

export function isTagName(name: string): name is TagName {
  return Object.hasOwn(TAG_CONTENT, name);
}

/** Raymond lacks these, so they count only in an output that names no successor otherwise. */
export function isSuspensionTag({ name }: Pick<Tag, "name">): boolean {
  return name === "join" || name === "sleep" || name === "wait";
}

export function isFork({ name }: Tag): boolean {
  return name === "fork" || name === "fork-workflow";
}
