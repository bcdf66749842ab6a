import { readUsage } from "../../core/base/prices/provider_usage.ts";
import { fromWire, toWire } from "../casing.ts";
import { messageOf } from "../errors.ts";
import { randomHex } from "../random.ts";
import type { OpenSpan, SpanOptions, StepContext, WithSpan } from "../types/handlers.ts";
import type { Correlation, Usage } from "../types/runs.ts";
import type { Lease } from "./lease.ts";
import type { SpanSender } from "./span_sender.ts";

/** The daemon derives these if they are absent, so they are summed only if every part has them. */
const DERIVED_COUNTS = ["totalTokens", "text"];

export type SpanSink = Pick<SpanSender, "add">;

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
  readonly #spans: SpanSink;
  #usages: Map<string, Usage> | undefined;
  #controller: AbortController | undefined;

  constructor(lease: Lease, spans: SpanSink) {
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

/** What the spans of one step share. */
interface SpanScope {
  lease: Lease;
  /** By the id of the span that used it. */
  usages: Map<string, Usage>;
  send(span: Record<string, unknown>): void;
}

function spansUnder(parentSpanId: string, scope: SpanScope): WithSpan {
  return async <Result>(
    nameOrOptions: string | SpanOptions,
    work: (span: OpenSpan) => Result,
  ): Promise<Awaited<Result>> => {
    const options = typeof nameOrOptions === "string" ? { name: nameOrOptions } : nameOrOptions;
    const spanId = randomHex(8);
    const fields: SpanOptions & Record<string, unknown> = { ...options };
    const startTime = new Date();
    const span: OpenSpan = {
      spanId,
      setOutput: (output) => void (fields.output = output),
      setAttributes: (more) => void (fields.attributes = { ...fields.attributes, ...more }),
      setUsage(reported) {
        const usage = usageOf(reported);
        fields.model = usage.model ?? fields.model;
        fields.provider = usage.provider ?? fields.provider;
        scope.usages.set(spanId, { ...usage, model: fields.model, provider: fields.provider });
      },
      withSpan: spansUnder(spanId, scope),
    };
    try {
      const result = await work(span);
      if (!("output" in fields)) fields.output = result;
      return result;
    } catch (thrown) {
      const { name: kind, stack } = thrown instanceof Error ? thrown : {} as Partial<Error>;
      fields.error = { message: messageOf(thrown), kind, stack };
      throw thrown;
    } finally {
      scope.send(toWire({
        ...fields,
        traceId: scope.lease.trace_id,
        spanId,
        parentSpanId,
        kind: fields.kind ?? "generic",
        status: fields.error ? "error" : "ok",
        startTime,
        endTime: new Date(),
        usage: scope.usages.get(spanId),
        correlation: scope.lease.correlation,
      }));
    }
  };
}

/** Providers count differently, so each part is put in our shape before the parts are added up. */
function usageOf(reported: object): Usage {
  return fromWire(readUsage(reported));
}

/** A step is priced as one model: where its parts name several, the one that used most tokens. */
export function sumUsage(parts: Usage[]): Usage | undefined {
  if (parts.length <= 1) return parts[0];
  const tokensByModel = new Map<string | undefined, number>();
  for (const { model, inputTokens = 0, outputTokens = 0 } of parts) {
    tokensByModel.set(model, (tokensByModel.get(model) ?? 0) + inputTokens + outputTokens);
  }
  const tokensOf = ({ model }: Usage): number => model ? tokensByModel.get(model) ?? 0 : -1;
  const { model, provider } = parts.reduce((a, b) => tokensOf(b) > tokensOf(a) ? b : a);
  const unread = parts.find((part) => part.unread)?.unread;
  return { ...sumCounts(parts), model, provider, unread };
}

function sumCounts(parts: object[]): Record<string, unknown> {
  const sums: Record<string, unknown> = {};
  for (const name of new Set(parts.flatMap(Object.keys))) {
    const values = parts.map((part): unknown => Reflect.get(part, name));
    const counts = values.filter((value) => typeof value === "number");
    if (values.some((value) => value instanceof Object)) {
      sums[name] = sumCounts(values.map((value) => Object(value)));
    } else if (counts.length >= (DERIVED_COUNTS.includes(name) ? parts.length : 1)) {
      sums[name] = counts.reduce((sum, count) => sum + count);
    }
  }
  return sums;
}
