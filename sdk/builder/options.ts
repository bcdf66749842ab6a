// What the builder's calls take. A template is any JSON whose strings may hold `${path}`.

import type { Effect } from "../types/definitions.ts";
import type { Typed } from "./schema.ts";
import type { Question } from "../types/asks.ts";

export type Predicate =
  | { path: string; op: "exists" }
  | {
    path: string;
    op: "eq" | "ne" | "lt" | "lte" | "gt" | "gte" | "in" | "matches";
    value: unknown;
  }
  | { all: readonly Predicate[] }
  | { any: readonly Predicate[] }
  | { not: Predicate };

export interface WorkflowOptions {
  id: string;
  /**
   * Without one, the daemon numbers the versions, and a worker also serves those steps of other
   * versions that have every step before them that its own code has.
   */
  version?: number;
  /** Names each run from its input, as in `"#${input.number} ${input.title}"`. */
  title?: string;
  limits?: { maxSteps?: number; runTimeoutMs?: number; maxCostUsd?: number };
}

export interface NodeOptions {
  /** The node is skipped unless this holds. */
  when?: Predicate;
  onError?: "fail_run" | "continue";
}

export interface StepRetry {
  maxAttempts?: number;
  backoff?: "exponential" | "fixed";
  initialMs?: number;
  maxMs?: number;
}

export interface StepOptions extends NodeOptions {
  /** A template for the handler's input, which is by default the run's. */
  input?: unknown;
  /** If a worker dies in an `at_most_once` step, the run fails rather than repeat it. */
  effect?: Effect;
  stepTimeoutMs?: number;
  /** The name of a `[limit.NAME]` in the daemon's config, which the step waits its turn in. */
  limit?: string;
  retry?: StepRetry;
}

export interface SleepOptions extends NodeOptions {
  ms: number;
}

export interface SleepUntilOptions extends NodeOptions {
  /** A template that gives an RFC 3339 time. */
  at: string;
}

export interface WaitForOptions extends NodeOptions {
  event: string;
  /** A template for the key that the event must carry. */
  key: string;
  timeoutMs: number;
  /** Whether an event published before the wait opened counts. By default it does. */
  acceptParked?: boolean;
  onTimeout?: "fail" | "continue";
  /** `typed<T>()`: the payload's type in `prior`. Nothing checks a payload against it. */
  payload?: Typed<unknown>;
}

/** Its `question` is a template. */
export interface AskOptions extends NodeOptions, Question {
  onTimeout?: "fail" | "continue";
}

export interface SubworkflowOptions extends NodeOptions {
  /** An id, or a built workflow, which also gives its version and the type of its output. */
  definition: string | { readonly id: string; readonly version: number | undefined };
  version?: number;
  /** A template for the child's input, which is by default the parent's. */
  input?: unknown;
}

export interface ForeachOptions extends NodeOptions {
  /** The path of an array, without `${}`. The body's templates may read `item` and `index`. */
  over: string;
  concurrency?: number;
  maxItems?: number;
}

export interface LoopOptions extends NodeOptions {
  maxIterations: number;
  /** Tested after each iteration, whose result is `steps.<body id>`. */
  until?: Predicate;
}
