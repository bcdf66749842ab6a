import { StepFailure } from "../errors.ts";
import { after } from "../timers.ts";
import type { Handler } from "../types/handlers.ts";
import type { Usage } from "../types/runs.ts";
import { Context, type SpanSink } from "./context.ts";
import type { Lease } from "./lease.ts";
import { type Outcome, stepErrorOf } from "./result.ts";

/** Suspending this process uses up at most this much of a step's timeout. */
const DEADLINE_TICK_MS = 250;

/** Runs one lease and gives at most one result. On a timeout it does not wait for the handler. */
export class Job {
  readonly lease: Lease;
  readonly context: Context;
  /** Whether it has given its result, or been dropped. */
  hasEnded = false;
  readonly #onResult: (outcome: Outcome, usage: Usage | undefined) => void;
  #cancelDeadline: (() => void) | undefined;

  constructor(
    lease: Lease,
    spans: SpanSink,
    onResult: (outcome: Outcome, usage: Usage | undefined) => void,
  ) {
    this.lease = lease;
    this.context = new Context(lease, spans);
    this.#onResult = onResult;
  }

  /** Call only once the daemon has marked the lease started. */
  async run(handler: Handler | undefined): Promise<void> {
    if (this.hasEnded) return;
    const { context, lease: { input, prior, deadline_ms } } = this;
    if (deadline_ms) {
      this.#cancelDeadline = after(deadline_ms, () => this.#timeOut(), DEADLINE_TICK_MS);
    }
    try {
      if (!handler) throw unservable(this.lease);
      const output = await handler(context, input, prior);
      this.#finish({ output, state: context.stateChanges });
    } catch (thrown) {
      this.#finish({ error: stepErrorOf(thrown) });
    }
  }

  /** Aborts the handler's signal, and ignores its result. */
  drop(reason: unknown): void {
    if (this.hasEnded) return;
    this.#end();
    this.context.abort(reason);
  }

  #timeOut(): void {
    const { step_key, deadline_ms, effect } = this.lease;
    // Its effect may yet happen, so an at_most_once step must not be tried again.
    const errorClass = effect === "at_most_once" ? "fatal" : "retryable";
    const message = `Step ${step_key} ran past its step_timeout_ms of ${deadline_ms}`;
    const failure = new StepFailure(errorClass, message);
    this.#finish({ error: stepErrorOf(failure) });
    this.context.abort(failure);
  }

  #finish(outcome: Outcome): void {
    if (this.hasEnded) return;
    this.#end();
    this.#onResult(outcome, this.context.totalUsage());
  }

  #end(): void {
    this.hasEnded = true;
    this.#cancelDeadline?.();
  }
}

function unservable({ step_key, definition_id, definition_version }: Lease): StepFailure {
  const step = `${step_key} of ${definition_id} v${definition_version}`;
  return new StepFailure("unservable", `This worker has no handler for step ${step}`);
}
