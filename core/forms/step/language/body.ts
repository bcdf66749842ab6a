// The shape of a definition's body. What its paths may read is checked in `check.ts`.

import * as z from "zod";
import type { Path } from "../../../base/expressions/path.ts";
import { Predicate } from "../../../base/expressions/predicate.ts";
import { isStorable, type Json } from "../../../base/json.ts";
import { MAX_DURATION_MS } from "../../../base/limits.ts";
import { LimitName } from "../../../base/shared_limits.ts";
import { Id, Version } from "../../../base/validation.ts";
import { QuestionFields } from "../../../engine/asks/question_fields.ts";
import { SettingFields } from "../../../engine/definitions.ts";
import { Effect, RetryPolicy } from "../../../engine/retry.ts";

const MAX_NODES = 10_000;

const Count = z.int().min(1);
const TimeoutMs = Count.max(MAX_DURATION_MS);
const Template = z.custom<Json>();
const Text = z.string().min(1, "must not be empty").refine(
  isStorable,
  "must be whole Unicode text, with no NUL",
);

const OnTimeout = z.enum(["fail", "continue"]).default("fail");

const common = {
  id: Id,
  when: Predicate.optional(),
  on_error: z.enum(["fail_run", "continue"]).default("fail_run"),
};

const Task = z.strictObject({
  ...common,
  kind: z.enum(["task", "agent"]),
  input: Template.optional(),
  effect: Effect.default("at_least_once"),
  step_timeout_ms: TimeoutMs.optional(),
  retry: RetryPolicy.prefault({}),
  limit: LimitName.optional(),
}).meta({ id: "Task" });

const Node = z.discriminatedUnion("kind", [
  Task,
  z.strictObject({ ...common, kind: z.literal("sleep"), ms: z.int().min(0).max(MAX_DURATION_MS) }),
  z.strictObject({ ...common, kind: z.literal("sleep_until"), at: Text }),
  z.strictObject({
    ...common,
    kind: z.literal("wait_event"),
    event: Text,
    key: Text,
    timeout_ms: TimeoutMs,
    accept_parked: z.boolean().default(true),
    on_timeout: OnTimeout,
  }),
  z.strictObject({
    ...common,
    kind: z.literal("ask"),
    ...QuestionFields,
    // Its check has a time limit, so it is made once, when the definition is stored.
    schema: Template.optional(),
    timeout_ms: TimeoutMs.optional(),
    on_timeout: OnTimeout,
  }),
  z.strictObject({
    ...common,
    kind: z.literal("parallel"),
    branches: z.array(Task).min(1).max(MAX_NODES),
  }),
  z.strictObject({
    ...common,
    kind: z.literal("foreach"),
    over: Text,
    body: Task,
    concurrency: Count.default(8),
    max_items: Count.default(500),
  }),
  z.strictObject({
    ...common,
    kind: z.literal("loop"),
    body: Task,
    max_iterations: Count,
    until: Predicate.optional(),
  }),
  z.strictObject({
    ...common,
    kind: z.literal("subworkflow"),
    definition: Text,
    version: Version.optional(),
    input: Template.optional(),
  }),
]);

export const Body = z.strictObject({
  steps: z.array(Node).max(MAX_NODES),
  ...SettingFields,
  output: Template.optional(),
});

export type Body = z.infer<typeof Body>;
export type Node = z.infer<typeof Node>;
export type Task = z.infer<typeof Task>;
export type NodeOf<Kind> = Node & { kind: Kind };

export function isTask(node: Node): node is Task {
  return node.kind === "task" || node.kind === "agent";
}

export function isWait(node: Node): node is NodeOf<"wait_event" | "ask"> {
  return node.kind === "wait_event" || node.kind === "ask";
}

/** The tasks inside a node, with the keys that lead to each. */
export function membersOf(node: Node): [Task, Path][] {
  if (node.kind === "parallel") {
    return node.branches.map((branch, index) => [branch, ["branches", index]]);
  }
  return "body" in node ? [[node.body, ["body"]]] : [];
}
