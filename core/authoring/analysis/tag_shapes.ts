// All that lint, diagram and convert know of each tag, beyond what its content is.

import type { TagName } from "../../base/tags/tags.ts";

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
