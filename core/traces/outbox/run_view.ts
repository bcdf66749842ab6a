import { sha256 } from "../../base/ids.ts";
import type { Json } from "../../base/json.ts";
import { KiB } from "../../base/limits.ts";
import type { TracedRun } from "../../store/outbox.ts";
import type { Store } from "../../store/store.ts";
import type { SpanHead } from "../../store/traces/spans.ts";
import type { NewSpan } from "../span.ts";

/** A larger input of a run is kept on the run's span only, not on each step that takes it. */
const MAX_REPEATED_INPUT_BYTES = 4 * KiB;

export const inputKeyOf = (runId: string) => ({ runId, maxBytes: MAX_REPEATED_INPUT_BYTES });

export interface SpanFields extends Omit<SpanHead, "correlation" | "is_root" | "is_event"> {
  spanId: string;
  startMs: number;
  endMs?: number;
  input?: Json;
  output?: Json;
  is_event?: boolean;
  isCurrent?: boolean;
}

/** A run as it stands now, read once for all of its rows in a slice of the outbox. */
export class RunView {
  readonly store: Store;
  readonly run: TracedRun;
  /** For each agent, the span of the attempt that it was running at the journal's `seq`. */
  readonly turns = new Map<string, { seq: number; spanId: string }>();
  #inputForSteps: { value?: Json; isLarger: boolean } | undefined;

  constructor(store: Store, run: TracedRun) {
    this.store = store;
    this.run = run;
  }

  get inputForSteps(): { value?: Json; isLarger: boolean } {
    const asked = inputKeyOf(this.run.id);
    return this.#inputForSteps ??= this.store.outbox.inputUpTo.get(asked) ?? { isLarger: false };
  }

  /** For a span that has no stored id. It is the same on every replay. */
  spanIdFor(place: string | number): string {
    return sha256(`${this.run.spanId} ${place}`).slice(0, 16);
  }

  /** Its parent is the run's span, unless it is that span or names another parent. */
  span(fields: SpanFields): NewSpan {
    const { run } = this;
    const { spanId, startMs, endMs } = fields;
    const parentId = fields.parent_span_id ?? (spanId === run.spanId ? undefined : run.spanId);
    return {
      traceId: run.traceId,
      spanId,
      startUs: startMs * 1000,
      // The system's clock can be set back.
      endUs: endMs === undefined ? undefined : Math.max(startMs, endMs) * 1000,
      input: fields.input,
      output: fields.output,
      isCurrent: fields.isCurrent,
      secrets: run.secrets,
      head: {
        parent_span_id: parentId,
        name: fields.name,
        kind: fields.kind,
        status: fields.status,
        attributes: fields.attributes,
        model: fields.model,
        usage: fields.usage,
        cost: fields.cost,
        error: fields.error,
        correlation: run.correlation,
        is_root: parentId === undefined,
        is_event: fields.is_event ?? false,
      },
    };
  }
}
