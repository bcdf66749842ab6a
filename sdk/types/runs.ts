// Runs as the daemon reports them. Times are RFC 3339 text in UTC.

import type { Effect, NodeKind } from "./definitions.ts";

export type RunStatus = "running" | "succeeded" | "failed" | "timed_out" | "cancelled";

export type AttemptStatus =
  | "pending"
  | "leased"
  | "started"
  | "orphaned"
  | "succeeded"
  | "failed"
  | "timed_out"
  | "skipped";

export type ErrorClass = "retryable" | "fatal" | "invalid_input" | "cancelled" | "unservable";

export interface Correlation {
  project: string;
  runId?: string;
  userId?: string;
  sessionId?: string;
  threadId?: string;
  requestId?: string;
  resourceId?: string;
  environment?: string;
  serviceName?: string;
  serviceVersion?: string;
  experimentId?: string;
  release?: string;
}

export interface Run {
  runId: string;
  form: "state" | "step";
  project: string;
  definitionId: string;
  definitionVersion: number;
  status: RunStatus;
  cursor: { index: number; construct: NodeKind | "end"; stepKey?: string };
  input?: unknown;
  output?: unknown;
  state: Record<string, unknown>;
  error?: string;
  correlation: Correlation;
  traceId: string;
  stepsUsed: number;
  maxSteps?: number;
  costUsd: number;
  maxCostUsd?: number;
  deadlineAt?: string;
  idempotencyKey?: string;
  rootRunId: string;
  parentRunId?: string;
  parentStepKey?: string;
  depth: number;
  createdAt: string;
  updatedAt: string;
  endedAt?: string;
}

export interface RunDetail {
  run: Run;
  attempts: Attempt[];
  timers: Timer[];
  waits: Wait[];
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

export interface Attempt {
  runId: string;
  stepKey: string;
  /** Counts from 0. */
  attempt: number;
  kind: "task" | "agent" | "wait";
  effect: Effect;
  status: AttemptStatus;
  input?: unknown;
  output?: unknown;
  error?: StepError;
  usage?: Usage;
  costUsd?: number;
  /** Its model had no price, or its agent CLI has not reported a total. */
  costIsEstimated?: boolean;
  /** The model whose rates were used in place of its own. */
  pricedAs?: string;
  spanId: string;
  leaseOwner?: string;
  leaseUntil?: string;
  startedAt?: string;
  orphanedAt?: string;
  reclaimUntil?: string;
  endedAt?: string;
  createdAt: string;
}

export interface StepError {
  class: ErrorClass;
  message: string;
  details?: unknown;
  retryAfterMs?: number;
}

export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
  totalTokens?: number;
  model?: string;
  provider?: string;
  inputDetails?: {
    text?: number;
    cacheRead?: number;
    cacheWrite?: number;
    cacheWrite5m?: number;
    cacheWrite1h?: number;
    audio?: number;
    image?: number;
  };
  outputDetails?: { text?: number; reasoning?: number; audio?: number; image?: number };
}

export interface Timer {
  runId: string;
  stepKey?: string;
  kind: string;
  dueAt: string;
}

export interface Wait {
  runId: string;
  stepKey: string;
  /** For an ask, its id. */
  event: string;
  key: string;
  /** An ask may have no deadline. */
  expiresAt?: string;
  /** Only an ask has one: its question. */
  prompt?: string;
}

/** A row of a run's journal. */
export interface RunEvent {
  runId: string;
  seq: number;
  kind: string;
  /** As on the wire, so in snake_case: `step_key`. */
  payload: Record<string, unknown>;
  at: string;
}

export interface Receipt {
  outcome: "delivered" | "parked" | "duplicate";
  eventId: string;
}

export interface Page {
  hasMore: boolean;
  nextCursor?: string;
}

export interface StepCause {
  runId: string;
  stepKey: string;
  status: AttemptStatus;
  attempts: number;
  error?: StepError;
  truncated: boolean;
  chain: CauseLink[];
}

export interface CauseLink {
  stepKey: string;
  status: AttemptStatus;
  attempts: number;
  templatePath: string;
  consumedBy: string;
  depth: number;
  silentProducer: boolean;
  valueKind?: "null" | "boolean" | "number" | "string" | "array" | "object";
  valueEmpty?: boolean;
}
