// What a code workflow's function is given.

import type { StepOptions } from "../builder/options.ts";
import type { AsJson } from "../builder/prior_types.ts";
import type { Answer, Question } from "./asks.ts";
import type { StepContext } from "./handlers.ts";

export type WorkflowFunction<Input = never, Output = unknown> = (
  ctx: WorkflowContext,
  input: Input,
) => Output | Promise<Output>;

export type StepFunction<Output = unknown> = (step: StepContext) => Output;

export type CodeStepOptions = Omit<StepOptions, "input" | "when" | "onError">;

export interface EventOptions {
  event: string;
  /** What the event must carry. */
  key: string;
  /** By default it waits for as long as it takes. */
  timeoutMs?: number;
  /** Whether an event published before the wait opened counts. By default it does. */
  acceptParked?: boolean;
}

/**
 * The function is run again from its start whenever the run comes back to a worker, and each of
 * these calls then gives what it gave before. So all that reads or changes the world is a step.
 */
export interface WorkflowContext {
  readonly runId: string;
  /** Runs `work` and stores its result. A final failure throws `StepFailedError`. */
  step<Output>(
    name: string,
    work: StepFunction<Output>,
    options?: CodeStepOptions,
  ): Promise<AsJson<Awaited<Output>>>;
  /** `at` is a date, or an RFC 3339 time. */
  sleep(name: string, options: { ms: number } | { at: string | Date }): Promise<void>;
  /** Gives the event's payload. A timeout throws `WaitExpiredError`. */
  waitFor<Payload = unknown>(name: string, options: EventOptions): Promise<Payload>;
  /** Waits for a person's answer. A timeout throws `WaitExpiredError`. */
  ask<const Asked extends Question>(name: string, question: Asked): Promise<Answer<Asked>>;
  /** Runs a workflow of any form as a child, and gives its output. */
  call<Output = unknown>(
    name: string,
    options: { definition: string | { readonly id: string; "~output"?: Output }; input?: unknown },
  ): Promise<Output>;
  /**
   * Gives the results in order, with 8 items under way by default. Once an item throws no more
   * begin, and its error is thrown when the others have ended.
   */
  map<Item, Output>(
    name: string,
    items: Iterable<Item>,
    each: (ctx: WorkflowContext, item: Item, index: number) => Output | Promise<Output>,
    options?: { concurrency?: number },
  ): Promise<Output[]>;
}
