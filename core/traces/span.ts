import type { Span } from "../../protocol/replies/traces.ts";
import { rfc3339 } from "../base/clock.ts";
import { type Json, parseJson } from "../base/json.ts";
import type { Fingerprint } from "../base/secrets/known_secrets.ts";
import type { SpanHead, SpanRow } from "../store/traces/spans.ts";

/** A span on its way in. `head.correlation` names its project. */
export interface NewSpan {
  traceId: string;
  spanId: string;
  startUs: number;
  endUs?: number;
  head: SpanHead;
  input?: Json;
  output?: Json;
  /** True if it shows the run's current state, and so may reopen a closed span. */
  isCurrent?: boolean;
  /** Those in the environment of its run's steps. */
  secrets?: Fingerprint[];
}

export function isOpen({ endUs, head }: Pick<NewSpan, "endUs" | "head">): boolean {
  return endUs === undefined && head.status === "unset" && !head.is_event;
}

export function durationNsOf({ startUs, endUs, head }: SpanRow): number | undefined {
  return head.duration_ns ?? (endUs === undefined ? undefined : (endUs - startUs) * 1000);
}

export function spanToWire(traceId: string, row: SpanRow): Span {
  const { inputText, outputText, endUs } = row;
  return {
    trace_id: traceId,
    span_id: row.spanId,
    ...row.head,
    start_time: timeOf(row.startUs),
    end_time: endUs === undefined ? undefined : timeOf(endUs),
    duration_ns: durationNsOf(row),
    input: inputText === undefined ? undefined : parseJson(inputText),
    output: outputText === undefined ? undefined : parseJson(outputText),
    received_at: rfc3339(row.receivedMs),
  };
}

export function timeOf(atUs: number): string {
  const text = rfc3339(Math.floor(atUs / 1000));
  const restUs = atUs % 1000;
  return restUs === 0 ? text : `${text.slice(0, -1)}${String(restUs).padStart(3, "0")}Z`;
}
