import type { ErrorClass, Run, RunStatus } from "./types/runs.ts";

/** The daemon refused a request. */
export class ApiError extends Error {
  override readonly name: string = "ApiError";
  readonly status: number;
  /** The answer as sent: parsed if it is JSON, such as `{error, message, field?}`, else text. */
  readonly body: unknown;

  constructor(status: number, body: unknown) {
    const { message, error }: { message?: unknown; error?: unknown } = Object(body);
    super(String(message ?? error ?? `The daemon answered with status ${status}`));
    this.status = status;
    this.body = body;
  }
}

/** No whole answer came, so the request may or may not have taken effect. */
export class ConnectionError extends Error {
  override readonly name: string = "ConnectionError";

  constructor(endpoint: string, cause: unknown) {
    super(`No answer from ${endpoint} (${messageOf(cause)}). Is ray serve running?`, { cause });
  }
}

/** The run that was waited for ended without succeeding. */
export class RunFailedError extends Error {
  override readonly name: string = "RunFailedError";
  readonly run: Run;
  readonly runStatus: RunStatus;

  constructor(run: Run) {
    super(`Run ${run.runId} ended as ${run.status}${run.error ? `: ${run.error}` : ""}`);
    this.run = run;
    this.runStatus = run.status;
  }
}

/** The caller's `timeoutMs` is up. The run goes on. */
export class WaitTimeoutError extends Error {
  override readonly name: string = "WaitTimeoutError";
  readonly runId: string;

  constructor(runId: string) {
    super(`Run ${runId} did not end in the time given, and has not been cancelled`);
    this.runId = runId;
  }
}

export interface FailureOptions {
  /** Any JSON, kept with the attempt's error. */
  details?: unknown;
  /** The least time before a retry. */
  retryAfterMs?: number;
  cause?: unknown;
}

/** Thrown by a handler to fail its step with a class of its choice. */
export class StepFailure extends Error {
  override readonly name: string = "StepFailure";
  readonly class: ErrorClass;
  readonly details: unknown;
  readonly retryAfterMs: number | undefined;

  constructor(errorClass: ErrorClass, message: string, options: FailureOptions = {}) {
    super(message, options);
    this.class = errorClass;
    this.details = options.details;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Thrown by a handler to have its step tried again, as far as its `retry` allows. */
export class RetryableError extends StepFailure {
  override readonly name: string = "RetryableError";

  constructor(message: string, options?: FailureOptions) {
    super("retryable", message, options);
  }
}

/** Never blank and never throws, whatever was thrown. */
export function messageOf(thrown: unknown): string {
  try {
    const { message, name }: { message?: unknown; name?: unknown } = Object(thrown);
    const isBare = message === undefined && typeof thrown === "object";
    const text = isBare ? JSON.stringify(thrown) : String(message ?? thrown);
    return text.trim() || String(name ?? "An error without a message");
  } catch {
    return "An error that cannot be shown as text";
  }
}
