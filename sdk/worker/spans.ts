import { toWire } from "../casing.ts";
import { messageOf } from "../errors.ts";
import { randomHex } from "../random.ts";
import type { OpenSpan, SpanOptions, WithSpan } from "../types/handlers.ts";
import type { Usage } from "../types/runs.ts";
import type { Lease } from "./lease.ts";
import { usageOf } from "./usage.ts";

/** What the spans of one step share. */
interface SpanScope {
  lease: Lease;
  /** By the id of the span that used it. */
  usages: Map<string, Usage>;
  send(span: Record<string, unknown>): void;
}

export function spansUnder(parentSpanId: string, scope: SpanScope): WithSpan {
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
