import type { Json, JsonObject } from "../base/json.ts";
import { KiB, MiB } from "../base/limits.ts";
import { KnownSecrets } from "../base/secrets/known_secrets.ts";
import { wordsOf } from "../store/traces/span_text.ts";
import { MAX_SPANS_PER_TRACE, type SpanHead, type SpanRow } from "../store/traces/spans.ts";
import { SpendTree } from "../store/traces/spend_tree.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { Summary, TraceColumns, TraceKey } from "../store/traces/traces.ts";
import type { Words } from "../store/traces/words.ts";
import { cut, type Redactor } from "./redaction/redactor.ts";
import { isOpen, type NewSpan, spanToWire } from "./span.ts";
import { addSpan, columnsOf, emptySummary } from "./summary.ts";

/** The limit on a span's input, output, attributes or metadata. A larger one is truncated. */
const MAX_FIELD_CHARS = MiB;

/** A batch blocks its thread while it is written, so it is small. */
const MAX_BATCH_SPANS = 500;
const MAX_BATCH_CHARS = 128 * KiB;

/** How much of a trace's latest spans is searched for a secret that has just become known. */
const LOOK_BACK_SPANS = 1000;
const LOOK_BACK_CHARS = 2 * MiB;
const USUAL_SPAN_CHARS = 512;

type RedactedRow = SpanRow & { model?: string; userId?: string };

export interface BatchContext {
  store: TraceStore;
  redactor: Redactor;
  nowMs: number;
  isForwarded: boolean;
  /** False for a trace that is sampled out, or that has been deleted. */
  keeps(project: string, traceId: string): boolean;
  /** The input of the run whose trace it is, if it is one's. */
  runInputOf(trace: TraceKey): Json | undefined;
}

interface TouchedTrace extends TraceKey {
  id: number;
  summary: Summary;
  /** Unset for a new trace. */
  columnsBefore?: TraceColumns;
  /** The spans that this batch has added. */
  spanIds: Set<string>;
  spend: SpendTree;
  secrets: KnownSecrets;
  /** How many secrets the stored spans were masked with. Set only once a new secret is found. */
  secretsApplied?: number;
}

/** The spans of one transaction. Each trace that they touch is read once and written once. */
export class SpanBatch {
  readonly #context: BatchContext;
  readonly #traces = new Map<string, TouchedTrace>();
  /** By span and part. */
  readonly #words = new Map<string, Words>();
  #lastTraceId: number | undefined;
  #spans = 0;
  #chars = 0;

  constructor(context: BatchContext) {
    this.#context = context;
  }

  get isFull(): boolean {
    return this.#spans >= MAX_BATCH_SPANS || this.#chars >= MAX_BATCH_CHARS;
  }

  /** Names the traces whose spans are about to be added. */
  expect(keys: () => TraceKey[]): void {
    this.#context.store.traces.find.prefetch(() =>
      keys().filter(({ project, traceId }) => !this.#traces.has(traceId + project))
    );
  }

  add(span: NewSpan): void {
    const { project } = span.head.correlation;
    if (!this.#context.keeps(project, span.traceId)) return;
    const trace = this.#traceOf({ project, traceId: span.traceId }, span);
    const { secrets, summary } = trace;
    const knownBefore = secrets.count;
    if (span.secrets) secrets.addAll(span.secrets);
    let row = this.#redacted(span, secrets);
    if (secrets.count > knownBefore) {
      // The span may repeat a secret before the place that showed it to be one.
      row = this.#redacted(span, secrets);
      if (summary.spanCount > 0 && trace.secretsApplied === undefined) {
        trace.secretsApplied = knownBefore;
        this.#chars += Math.min(summary.spanCount, LOOK_BACK_SPANS) * USUAL_SPAN_CHARS;
      }
    }
    this.#traces.set(trace.traceId + project, trace);
    this.#put(trace, row, span.isCurrent);
  }

  finish(): void {
    const { traces, words } = this.#context.store;
    for (const trace of this.#traces.values()) {
      const { id, project, traceId, summary, columnsBefore } = trace;
      if (trace.secretsApplied !== undefined) this.#maskEarlierSpans(trace, trace.secretsApplied);
      summary.secrets = trace.secrets.toStored();
      const columns = columnsOf(summary);
      const kept = { id, summary, latestUs: summary.latestUs };
      if (!columnsBefore) traces.insert.run({ project, traceId, ...columns, ...kept });
      else if (areSame(columns, columnsBefore)) traces.setSummary.run(kept);
      else traces.update.run({ ...columns, ...kept });
      for (const [spanId, spend] of trace.spend.changedBelow()) {
        this.#context.store.spans.setSpendBelow.run({ trace: id, spanId, spend });
      }
    }
    const rising = [...this.#words.values()].sort((a, b) => a.span - b.span || a.part - b.part);
    for (const added of rising) words.add.run(added);
  }

  #put(trace: TouchedTrace, row: RedactedRow, mayReopen = false): void {
    const { store, isForwarded } = this.#context;
    const { spanId } = row;
    const { summary } = trace;
    const { spanCount } = summary;
    this.#spans++;
    const mayBeStored = trace.columnsBefore !== undefined || trace.spanIds.has(spanId);
    trace.spanIds.add(spanId);
    const old = mayBeStored ? store.spans.find.get({ trace: trace.id, spanId }) : undefined;
    if (old ? isOpen(row) && !isOpen(old) && !mayReopen : spanCount === MAX_SPANS_PER_TRACE) return;
    row.id = old?.id ?? trace.id * MAX_SPANS_PER_TRACE + spanCount;
    trace.spend.put(spanId, row.head, old?.head);
    if (old) store.spans.delete.run(old);
    store.spans.insert.run(row);
    addSpan(summary, row, old);
    this.#index(trace, row, old);
    if (!isForwarded) return;
    // OTLP knows no open span.
    if (isOpen(row)) store.forwardQueue.deleteOfSpan.run({ span: row.id });
    else store.forwardQueue.add.run({ span: row.id });
  }

  #traceOf(key: TraceKey, first: NewSpan): TouchedTrace {
    const touched = this.#traces.get(key.traceId + key.project);
    if (touched) return touched;
    const { store: { traces, spans }, nowMs } = this.#context;
    const stored = traces.find.get(key);
    const id = stored?.id ??
      (this.#lastTraceId = (this.#lastTraceId ?? traces.lastId.one().id) + 1);
    const summary = stored?.summary ?? emptySummary({ ...first, receivedMs: nowMs });
    const secrets = new KnownSecrets(summary.secrets);
    // A step's spans can arrive before the run's own, whose input would have shown its secrets.
    if (!summary.secrets && (stored || !first.head.is_root)) this.#learnRunInput(key, secrets);
    return {
      ...key,
      id,
      summary,
      columnsBefore: stored && columnsOf(summary),
      spanIds: new Set(),
      secrets,
      spend: new SpendTree(summary.totals, {
        headOf: (spanId) => spans.head.get({ trace: id, spanId })?.head,
        spendBelow: (spanId) => stored && spans.spendBelow.get({ trace: id, spanId })?.spend,
      }),
    };
  }

  #learnRunInput(key: TraceKey, secrets: KnownSecrets): void {
    try {
      this.#context.redactor.value(this.#context.runInputOf(key), secrets);
    } catch (error) {
      // An input that nests too deeply to be walked must not cost the run its other spans.
      if (!(error instanceof RangeError)) throw error;
    }
  }

  /** A value may turn out to be a secret only after earlier spans have stored it, say as output. */
  #maskEarlierSpans(trace: TouchedTrace, secretsApplied: number): void {
    const { spans } = this.#context.store;
    const fresh = trace.secrets.since(secretsApplied);
    const firstId = trace.id * MAX_SPANS_PER_TRACE;
    const lastId = firstId + trace.summary.spanCount - 1;
    let charsLeft = LOOK_BACK_CHARS;
    for (let id = lastId; id >= firstId && id > lastId - LOOK_BACK_SPANS && charsLeft > 0; id--) {
      const text = spans.text.get({ id })?.text ?? "";
      charsLeft -= text.length;
      if (fresh.mask(text) === text) continue;
      const old = spans.byId.one({ id });
      const { input, output } = spanToWire(trace.traceId, old);
      const row = this.#redacted({ ...old, traceId: trace.traceId, input, output }, trace.secrets);
      this.#put(trace, { ...row, receivedMs: old.receivedMs });
    }
  }

  #index({ traceId }: TraceKey, row: SpanRow, old: SpanRow | undefined): void {
    const [before, after] = [old ? wordsOf(traceId, old) : [], wordsOf(traceId, row)];
    for (let part = 0; part < Math.max(before.length, after.length); part++) {
      const [oldText = "", text = ""] = [before[part], after[part]];
      if (text === oldText) continue;
      const key = `${row.id} ${part}`;
      if (!this.#words.delete(key) && oldText !== "") {
        this.#context.store.words.remove.run({ span: row.id, part, text: oldText });
      }
      if (text !== "") this.#words.set(key, { span: row.id, part, text });
    }
  }

  #redacted(span: NewSpan, secrets: KnownSecrets): RedactedRow {
    const { redactor, nowMs } = this.#context;
    const sent = span.head;
    const { usage, cost, error, links } = sent;
    const text = (given?: string) => given && redactor.value(given, secrets);
    // A secret may be an ordinary word, so the fields that lists filter by are not searched for it.
    const label = (given?: string | null) => given ? redactor.value(given) : undefined;
    const fields = (given?: JsonObject) => given && this.#fields(given, secrets);
    const head: SpanHead = {
      ...sent,
      name: redactor.value(sent.name, secrets),
      kind: redactor.value(sent.kind),
      external_parent_span_id: text(sent.external_parent_span_id),
      links: links?.map((link) => ({
        ...link,
        kind: text(link.kind),
        ...fields({ attributes: link.attributes }),
      })),
      entity_kind: label(sent.entity_kind),
      entity_id: text(sent.entity_id),
      entity_name: text(sent.entity_name),
      usage: usage && { ...usage, model: label(usage.model), provider: label(usage.provider) },
      cost: cost &&
        {
          ...cost,
          currency: redactor.value(cost.currency),
          price_book: label(cost.price_book),
          priced_as: label(cost.priced_as),
        },
      model: label(sent.model),
      provider: label(sent.provider),
      model_parameters: fields(sent.model_parameters),
      correlation: redactor.correlation(sent.correlation),
      tags: redactor.value(sent.tags, secrets),
      attributes: fields(sent.attributes),
      metadata: fields(sent.metadata),
      error: error && {
        ...redactor.value({ ...error, details: undefined }, secrets),
        ...error.details !== undefined && fields({ details: error.details }),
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
      inputText: this.#payload(span.input, secrets),
      outputText: this.#payload(span.output, secrets),
    };
  }

  #payload(value: Json | undefined, secrets: KnownSecrets): string | undefined {
    if (value === undefined || value === null) return undefined;
    const text = JSON.stringify(this.#context.redactor.value(value, secrets));
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? JSON.stringify(cut(text)) : text;
  }

  #fields(fields: JsonObject, secrets: KnownSecrets): JsonObject {
    const shown = this.#context.redactor.value(fields, secrets);
    const text = JSON.stringify(shown);
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? { details: cut(text) } : shown;
  }
}

function areSame(a: TraceColumns, b: TraceColumns): boolean {
  return (Object.keys(a) as (keyof TraceColumns)[]).every((name) => a[name] === b[name]);
}
