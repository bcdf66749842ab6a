// Runs as the daemon reports them. Times are RFC 3339 text in UTC.
// An interface here only narrows a field that the wire's schema leaves as any text.

import type { NodeKind } from "./definitions.ts";
import type { Replies } from "./replies.ts";

type Detail = Replies["RunDetail"];
type WireRun = Detail["run"];
type WireAttempt = Detail["attempts"][number];
type WireCause = Replies["StepCause"];
type WireCauseLink = WireCause["chain"][number];

export type RunStatus = WireRun["status"];
export type AttemptStatus = WireAttempt["status"];
export type ErrorClass = "retryable" | "fatal" | "invalid_input" | "cancelled" | "unservable";
export type Correlation = Replies["Score"]["correlation"];
export type Usage = NonNullable<WireAttempt["usage"]>;
export type Timer = Detail["timers"][number];
export type Moved = Replies["Moved"];
/** What came of a cancel, a retry or a deletion of many runs. `notes` name files that were left. */
export type BulkResult = Omit<Replies["BulkPage"], "page" | "note"> & { notes: string[] };
export type Spend = Replies["Spend"];
export type Receipt = Replies["Receipt"];
export type Page = Replies["Page"];

/** For an ask, `event` is its id and `prompt` its question, and it may have no `expiresAt`. */
export type Wait = Detail["waits"][number];

/** A row of a run's journal. Its `payload` is as on the wire, so in snake_case: `step_key`. */
export type RunEvent = Replies["RunEventPage"]["events"][number];

export interface Run extends WireRun {
  cursor: WireRun["cursor"] & { construct: NodeKind | "end" };
  correlation: Correlation;
}

export interface RunDetail extends Detail {
  run: Run;
  attempts: Attempt[];
}

/** A run that succeeded. */
export interface RunResult<Output = unknown> {
  status: "succeeded";
  output: Output;
  costUsd: number;
  stepsUsed: number;
  traceId: string;
  run: Run;
}

/**
 * `attempt` counts from 0. `costIsEstimated` means that the model had no price, or that the agent
 * CLI has not reported a total. `pricedAs` is the model whose rates were used instead of its own.
 */
export interface Attempt extends WireAttempt {
  error?: StepError;
}

export interface StepError extends NonNullable<WireAttempt["error"]> {
  class: ErrorClass;
}

/** A bounded preview of a run's changes. The counts cover the files that `files` leaves out too. */
export type Diff = Replies["Diff"];

export interface StepCause extends WireCause {
  status: AttemptStatus;
  error?: StepError;
  chain: CauseLink[];
}

export interface CauseLink extends WireCauseLink {
  status: AttemptStatus;
  valueKind?: "null" | "boolean" | "number" | "string" | "array" | "object";
}
