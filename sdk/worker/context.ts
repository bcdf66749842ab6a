import { fromWire } from "../casing.ts";
import type { StepContext, WithSpan } from "../types/handlers.ts";
import type { Correlation, Usage } from "../types/runs.ts";
import type { Lease } from "./lease.ts";
import type { SpanSender } from "./span_sender.ts";
import { spansUnder } from "./spans.ts";
import { sumUsage, usageOf } from "./usage.ts";

/** A handler's `ctx`. Members that few steps use are created on first use. */
export class Context implements StepContext {
  readonly runId: string;
  readonly stepKey: string;
  readonly attempt: number;
  readonly idempotencyKey: string;
  readonly traceId: string;
  state: Record<string, unknown>;
  stateChanges: Record<string, unknown> | undefined;
  readonly #lease: Lease;
  readonly #spans: SpanSender;
  #usages: Map<string, Usage> | undefined;
  #controller: AbortController | undefined;

  constructor(lease: Lease, spans: SpanSender) {
    this.runId = lease.run_id;
    this.stepKey = lease.step_key;
    this.attempt = lease.attempt;
    this.idempotencyKey = lease.idempotency_key;
    this.traceId = lease.trace_id;
    this.state = lease.state;
    this.#lease = lease;
    this.#spans = spans;
  }

  // These two are fields, so that they still work when destructured from `ctx`.
  readonly setState = (changes: Record<string, unknown>): void => {
    this.state = { ...this.state, ...changes };
    this.stateChanges = { ...this.stateChanges, ...changes };
  };

  readonly setUsage = (usage: object): void => {
    (this.#usages ??= new Map()).set(this.#lease.span_id, usageOf(usage));
  };

  get withSpan(): WithSpan {
    return spansUnder(this.#lease.span_id, {
      lease: this.#lease,
      usages: this.#usages ??= new Map(),
      send: (span) => this.#spans.add(span),
    });
  }

  get correlation(): Correlation {
    return fromWire(this.#lease.correlation);
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  abort(reason: unknown): void {
    (this.#controller ??= new AbortController()).abort(reason);
  }

  totalUsage(): Usage | undefined {
    return this.#usages && sumUsage([...this.#usages.values()]);
  }
}
