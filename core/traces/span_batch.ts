import type { Json, JsonObject } from "../json.ts";
import { KiB, MiB } from "../limits.ts";
import { MAX_SPANS_PER_TRACE, type SpanHead, type SpanRow } from "../store/traces/spans.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { Summary, TraceFacts, TraceKey } from "../store/traces/traces.ts";
import type { Words } from "../store/traces/words.ts";
import { cut, type Redactor } from "./redactor.ts";
import { isOpen, type NewSpan } from "./span.ts";
import { wordsOf } from "./span_words.ts";
import { addSpan, emptySummary, factsOf } from "./summary.ts";

/** Of one input, output, attributes or metadata. A larger one is kept as the start of its text. */
const MAX_FIELD_CHARS = MiB;

/** A batch keeps the event loop, so it is small. */
const MAX_BATCH_SPANS = 500;
const MAX_BATCH_CHARS = 512 * KiB;

export interface Intake {
  store: TraceStore;
  redactor: Redactor;
  nowMs: number;
  isForwarded: boolean;
  /** False for a trace that is sampled out, or that has been forgotten. */
  keeps(project: string, traceId: string): boolean;
}

interface TouchedTrace extends TraceKey {
  id: number;
  summary: Summary;
  /** Unset for a new trace. */
  factsBefore?: TraceFacts;
  /** Those that this batch has brought. */
  spanIds: Set<string>;
}

/** The spans of one transaction. Each trace that they touch is read once and written once. */
export class SpanBatch {
  readonly #intake: Intake;
  readonly #traces = new Map<string, TouchedTrace>();
  /** By the row that they take in the index. */
  readonly #words = new Map<number, Words>();
  #lastTraceId: number | undefined;
  #spans = 0;
  #chars = 0;

  constructor(intake: Intake) {
    this.#intake = intake;
  }

  get isFull(): boolean {
    return this.#spans >= MAX_BATCH_SPANS || this.#chars >= MAX_BATCH_CHARS;
  }

  add(span: NewSpan): void {
    const { store, keeps, isForwarded } = this.#intake;
    const { project } = span.head.correlation;
    if (!keeps(project, span.traceId)) return;
    const row = this.#redacted(span);
    this.#spans++;
    const trace = this.#traceOf({ project, traceId: span.traceId }, row);
    const { spanCount } = trace.summary;
    const mayBeStored = trace.factsBefore !== undefined || trace.spanIds.has(span.spanId);
    trace.spanIds.add(span.spanId);
    const old = mayBeStored
      ? store.spans.find.get({ trace: trace.id, spanId: span.spanId })
      : undefined;
    if (old ? isOpen(span) && !isOpen(old) && !span.isCurrent : spanCount === MAX_SPANS_PER_TRACE) {
      return;
    }
    row.id = old?.id ?? trace.id * MAX_SPANS_PER_TRACE + spanCount;
    if (old) store.spans.delete.run(old);
    store.spans.insert.run(row);
    addSpan(trace.summary, row, old);
    this.#index(row, old);
    if (!isForwarded) return;
    // OTLP knows no open span.
    if (isOpen(row)) store.forwardQueue.deleteOfSpan.run({ span: row.id });
    else store.forwardQueue.add.run({ span: row.id });
  }

  finish(): void {
    const { traces, words } = this.#intake.store;
    for (const { id, project, traceId, summary, factsBefore } of this.#traces.values()) {
      const facts = factsOf(summary);
      const kept = { id, summary, latestUs: summary.latestUs };
      if (!factsBefore) traces.insert.run({ project, traceId, ...facts, ...kept });
      else if (areSame(facts, factsBefore)) traces.setSummary.run(kept);
      else traces.update.run({ ...facts, ...kept });
    }
    for (const [, added] of [...this.#words].sort(([a], [b]) => a - b)) words.add.run(added);
  }

  #traceOf(key: TraceKey, first: SpanRow): TouchedTrace {
    const name = key.traceId + key.project;
    let trace = this.#traces.get(name);
    if (trace) return trace;
    const { traces } = this.#intake.store;
    const stored = traces.find.get(key);
    trace = {
      project: key.project,
      traceId: key.traceId,
      id: stored?.id ?? (this.#lastTraceId = (this.#lastTraceId ?? traces.lastId.one().id) + 1),
      summary: stored?.summary ?? emptySummary(first),
      factsBefore: stored && factsOf(stored.summary),
      spanIds: new Set(),
    };
    this.#traces.set(name, trace);
    return trace;
  }

  #index(row: SpanRow, old: SpanRow | undefined): void {
    const before = old && wordsOf(old);
    wordsOf(row).forEach((text, part) => {
      const oldText = before?.[part] ?? "";
      if (text === oldText) return;
      const key = row.id * 2 + part;
      if (!this.#words.delete(key) && oldText !== "") {
        this.#intake.store.words.remove.run({ span: row.id, part, text: oldText });
      }
      if (text !== "") this.#words.set(key, { span: row.id, part, text });
    });
  }

  #redacted(span: NewSpan): SpanRow & { model?: string; userId?: string } {
    const { redactor, nowMs } = this.#intake;
    const {
      name,
      kind,
      model,
      provider,
      usage,
      cost,
      correlation,
      tags,
      attributes,
      metadata,
      error,
    } = span.head;
    const text = (given?: string | null) => given ? redactor.text(given) : undefined;
    const head: SpanHead = {
      ...span.head,
      name: redactor.text(name),
      kind: redactor.text(kind),
      usage: usage && { ...usage, model: text(usage.model), provider: text(usage.provider) },
      cost: cost &&
        { ...cost, currency: redactor.text(cost.currency), price_book: text(cost.price_book) },
      model: text(model),
      provider: text(provider),
      correlation: redactor.correlation(correlation),
      tags: tags?.map(redactor.text),
      attributes: attributes && this.#fields(attributes),
      metadata: metadata && this.#fields(metadata),
      error: error && {
        ...redactor.value({ ...error, details: undefined }),
        ...error.details !== undefined && this.#fields({ details: error.details }),
      },
    };
    return {
      id: 0,
      spanId: span.spanId,
      startUs: span.startUs,
      endUs: span.endUs,
      receivedMs: nowMs,
      model: head.model,
      userId: head.correlation.user_id,
      head,
      inputText: this.#payload(span.input),
      outputText: this.#payload(span.output),
    };
  }

  #payload(value: Json | undefined): string | undefined {
    if (value === undefined || value === null) return undefined;
    const text = JSON.stringify(this.#intake.redactor.value(value));
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? JSON.stringify(cut(text)) : text;
  }

  #fields(fields: JsonObject): JsonObject {
    const shown = this.#intake.redactor.value(fields);
    const text = JSON.stringify(shown);
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? { details: cut(text) } : shown;
  }
}

function areSame(a: TraceFacts, b: TraceFacts): boolean {
  return (Object.keys(a) as (keyof TraceFacts)[]).every((name) => a[name] === b[name]);
}
