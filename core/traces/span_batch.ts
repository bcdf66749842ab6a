import type { Json, JsonObject } from "../base/json.ts";
import { KiB, MiB } from "../base/limits.ts";
import { wordsOf } from "../store/traces/span_words.ts";
import { MAX_SPANS_PER_TRACE, type SpanHead, type SpanRow } from "../store/traces/spans.ts";
import { SpendTree } from "../store/traces/spend_tree.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { Summary, TraceFacts, TraceKey } from "../store/traces/traces.ts";
import type { Words } from "../store/traces/words.ts";
import { KnownSecrets } from "./known_secrets.ts";
import { cut, type Redactor } from "./redactor.ts";
import { isOpen, type NewSpan, spanToWire } from "./span.ts";
import { addSpan, emptySummary, factsOf } from "./summary.ts";

/** Of one input, output, attributes or metadata. A larger one is kept as the start of its text. */
const MAX_FIELD_CHARS = MiB;

/** A batch keeps the event loop, so it is small. */
const MAX_BATCH_SPANS = 500;
const MAX_BATCH_CHARS = 128 * KiB;

/** How much of a trace's latest spans is searched for a secret that has just become known. */
const LOOK_BACK_SPANS = 1000;
const LOOK_BACK_CHARS = 2 * MiB;
const USUAL_SPAN_CHARS = 512;

type RedactedRow = SpanRow & { model?: string; userId?: string };

export interface Intake {
  store: TraceStore;
  redactor: Redactor;
  nowMs: number;
  isForwarded: boolean;
  /** False for a trace that is sampled out, or that has been forgotten. */
  keeps(project: string, traceId: string): boolean;
  /** The input of the run whose trace it is, if it is one's. */
  runInputOf(trace: TraceKey): Json | undefined;
}

interface TouchedTrace extends TraceKey {
  id: number;
  summary: Summary;
  /** Unset for a new trace. */
  factsBefore?: TraceFacts;
  /** Those that this batch has brought. */
  spanIds: Set<string>;
  spend: SpendTree;
  secrets: KnownSecrets;
  /** Set once a secret is new to spans that are stored: how many secrets they were masked with. */
  secretsApplied?: number;
}

/** The spans of one transaction. Each trace that they touch is read once and written once. */
export class SpanBatch {
  readonly #intake: Intake;
  readonly #traces = new Map<string, TouchedTrace>();
  /** By span and part. */
  readonly #words = new Map<string, Words>();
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
    const { project } = span.head.correlation;
    if (!this.#intake.keeps(project, span.traceId)) return;
    const trace = this.#traceOf({ project, traceId: span.traceId }, span);
    const { secrets, summary } = trace;
    const knownBefore = secrets.count;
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
    const { traces, words } = this.#intake.store;
    for (const trace of this.#traces.values()) {
      const { id, project, traceId, summary, factsBefore } = trace;
      if (trace.secretsApplied !== undefined) this.#maskEarlierSpans(trace, trace.secretsApplied);
      summary.secrets = trace.secrets.toStored();
      const facts = factsOf(summary);
      const kept = { id, summary, latestUs: summary.latestUs };
      if (!factsBefore) traces.insert.run({ project, traceId, ...facts, ...kept });
      else if (areSame(facts, factsBefore)) traces.setSummary.run(kept);
      else traces.update.run({ ...facts, ...kept });
      for (const [spanId, spend] of trace.spend.changedBelow()) {
        this.#intake.store.spans.setSpendBelow.run({ trace: id, spanId, spend });
      }
    }
    const rising = [...this.#words.values()].sort((a, b) => a.span - b.span || a.part - b.part);
    for (const added of rising) words.add.run(added);
  }

  #put(trace: TouchedTrace, row: RedactedRow, mayReopen = false): void {
    const { store, isForwarded } = this.#intake;
    const { spanId } = row;
    const { summary } = trace;
    const { spanCount } = summary;
    this.#spans++;
    const mayBeStored = trace.factsBefore !== undefined || trace.spanIds.has(spanId);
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
    const { store: { traces, spans }, nowMs } = this.#intake;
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
      factsBefore: stored && factsOf(summary),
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
      this.#intake.redactor.value(this.#intake.runInputOf(key), secrets);
    } catch (error) {
      // An input that nests too deeply to be walked must not cost the run its other spans.
      if (!(error instanceof RangeError)) throw error;
    }
  }

  /** A value may be shown to be a secret only after some spans have held it, as a step's output. */
  #maskEarlierSpans(trace: TouchedTrace, secretsApplied: number): void {
    const { spans } = this.#intake.store;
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
        this.#intake.store.words.remove.run({ span: row.id, part, text: oldText });
      }
      if (text !== "") this.#words.set(key, { span: row.id, part, text });
    }
  }

  #redacted(span: NewSpan, secrets: KnownSecrets): RedactedRow {
    const { redactor, nowMs } = this.#intake;
    const sent = span.head;
    const { usage, cost, error, links } = sent;
    const text = (given?: string) => given && redactor.value(given, secrets);
    // What lists filter by is not searched for the trace's secrets, which may be plain words.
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
    const text = JSON.stringify(this.#intake.redactor.value(value, secrets));
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? JSON.stringify(cut(text)) : text;
  }

  #fields(fields: JsonObject, secrets: KnownSecrets): JsonObject {
    const shown = this.#intake.redactor.value(fields, secrets);
    const text = JSON.stringify(shown);
    this.#chars += text.length;
    return text.length > MAX_FIELD_CHARS ? { details: cut(text) } : shown;
  }
}

function areSame(a: TraceFacts, b: TraceFacts): boolean {
  return (Object.keys(a) as (keyof TraceFacts)[]).every((name) => a[name] === b[name]);
}
