import type { IngestReceipt } from "../../protocol/replies/traces.ts";
import { SentScore, SentSpan } from "../../protocol/requests/traces.ts";
import { explain, RaylineError } from "../base/errors.ts";
import { pacer, yieldToEventLoop } from "../base/event_loop.ts";
import { type Random, sha256 } from "../base/ids.ts";
import { DAY_MS } from "../base/limits.ts";
import type { Prices } from "../base/prices/prices.ts";
import { hasTokens } from "../base/prices/usage.ts";
import { chooseProject } from "../base/projects.ts";
import { parseOrRefuse } from "../base/validation.ts";
import { type ScoreRow, scoreRow } from "../store/traces/scores.ts";
import type { TraceStore } from "../store/traces/store.ts";
import type { Pipeline } from "./pipeline.ts";
import { putScore, scoreOf } from "./scores.ts";
import type { NewSpan } from "./span.ts";

export const MAX_INGEST_ITEMS = 10_000;
const INGEST_KEY_LIFE_MS = DAY_MS;
const SLICE_ITEMS = 500;
const MAX_ERRORS_LISTED = 100;

type Rejection = NonNullable<IngestReceipt["errors"]>[number];
type Signal = Rejection["signal"];

export interface IngestRequest {
  spans: unknown[];
  scores: unknown[];
  unsupported?: { signal: Signal; count: number }[];
  ingestKey?: string;
  /** For the items that name none. */
  project?: string;
  /** The projects that the sender may write to. Unset for all. */
  reachable: string[] | undefined;
}

export interface IngestDeps {
  pipeline: Pipeline;
  prices: Prices;
  random: Random;
}

/** What is accepted is on disk when this resolves. A batch that failed may be sent again. */
export async function ingest(deps: IngestDeps, request: IngestRequest): Promise<IngestReceipt> {
  const { pipeline, prices } = deps;
  const { db, clock } = pipeline;
  const { ingestKey, reachable, unsupported = [] } = request;
  const projectOf = (named = request.project) => chooseProject(reachable, named);
  const total = request.spans.length + request.scores.length;
  if (total > MAX_INGEST_ITEMS) throw tooMany(total);

  const errors: Rejection[] = [];
  const spans = await checkEach("spans", request.spans, errors, (item) => {
    const sent = parseOrRefuse(SentSpan, item);
    return spanOf(sent, projectOf(sent.correlation?.project));
  });
  const scores = await checkEach("scores", request.scores, errors, (item) => {
    const sent = parseOrRefuse(SentScore, item);
    return { ...sent, project: projectOf(sent.project ?? sent.correlation?.project) };
  });

  const accepted = total - errors.length;
  const sentCount = unsupported.reduce((sum, { count }) => sum + count, total);
  for (const { signal, count } of unsupported) {
    for (let index = 0; index < count && errors.length < MAX_ERRORS_LISTED; index++) {
      errors.push({ signal, index, message: `Only spans and scores are stored, not ${signal}` });
    }
  }

  // An idempotency key is scoped to its project.
  const project = spans[0]?.head.correlation.project ?? scores[0]?.project;
  const hash = ingestKey && sha256(JSON.stringify([project, ingestKey]));
  const sinceMs = clock.nowMs() - INGEST_KEY_LIFE_MS;
  const isRepeat = (store: TraceStore) => hash && store.ingestKeys.seenSince.get({ hash, sinceMs });
  const repeated = { accepted: 0, rejected: 0, duplicate: sentCount };
  if (await db.read(isRepeat)) return repeated;

  await storeSpans(pipeline, prices, spans);
  const redacted = await redactScores(deps, scores);
  // In one transaction: a score may have no id, so sending a half-stored batch again would repeat it.
  return await db.transact((store) => {
    if (isRepeat(store)) return repeated;
    const nowMs = clock.nowMs();
    for (const score of redacted) putScore(pipeline, store, score);
    if (hash) {
      store.ingestKeys.put.run({ hash, nowMs });
      store.ingestKeys.expire.run({ sinceMs });
    }
    store.settings.touch.run();
    return {
      accepted,
      rejected: sentCount - accepted,
      duplicate: 0,
      errors: errors.length > 0 ? errors.slice(0, MAX_ERRORS_LISTED) : undefined,
    };
  });
}

export function tooMany(count: number): RaylineError {
  return new RaylineError({
    code: "payload_too_large",
    message: `The batch has ${count} items, and at most ${MAX_INGEST_ITEMS} are taken at once`,
    hint: "Send it in parts",
  });
}

async function checkEach<Checked>(
  signal: Signal,
  items: unknown[],
  errors: Rejection[],
  check: (item: unknown) => Checked,
): Promise<Checked[]> {
  const checked: Checked[] = [];
  const pace = pacer();
  for (const [index, item] of items.entries()) {
    try {
      checked.push(check(item));
    } catch (error) {
      if (!(error instanceof RaylineError)) throw error;
      errors.push({ signal, index, message: explain(error) });
    }
    await pace();
  }
  return checked;
}

async function storeSpans(pipeline: Pipeline, prices: Prices, spans: NewSpan[]): Promise<void> {
  const pace = pacer();
  for (const { head, traceId } of spans) {
    const { usage, model, provider, correlation } = head;
    if (usage && !head.cost && hasTokens(usage) && pipeline.keeps(correlation.project, traceId)) {
      head.cost = await prices.costOf({ ...usage, model, provider });
    }
    await pace();
  }
  for (let next = 0; next < spans.length;) {
    if (next > 0) await yieldToEventLoop();
    await pipeline.write((batch) => {
      while (next < spans.length && !batch.isFull) batch.add(spans[next++]!);
    });
  }
}

async function redactScores(
  deps: IngestDeps,
  scores: (SentScore & { project: string })[],
): Promise<ScoreRow[]> {
  const { db, keeps } = deps.pipeline;
  const kept = scores.filter(({ project, trace_id }) => keeps(project, trace_id));
  const redacted: ScoreRow[] = [];
  while (redacted.length < kept.length) {
    const slice = kept.slice(redacted.length, redacted.length + SLICE_ITEMS);
    await db.read((store) =>
      redacted.push(
        ...slice.map((sent) => scoreRow(scoreOf(deps, store, { source: "live" }, sent))),
      )
    );
    if (slice.length === SLICE_ITEMS) await yieldToEventLoop();
  }
  return redacted;
}

function spanOf(sent: SentSpan, project: string): NewSpan {
  const { trace_id, span_id, start_time, end_time, input, output, ...rest } = sent;
  const { duration_ns, usage, error } = rest;
  const endUs = end_time ??
    (duration_ns === undefined ? undefined : start_time + Math.round(duration_ns / 1000));
  return {
    traceId: trace_id,
    spanId: span_id,
    startUs: start_time,
    endUs: endUs && Math.min(endUs, Number.MAX_SAFE_INTEGER),
    input,
    output,
    head: {
      ...rest,
      kind: sent.kind ?? "generic",
      status: sent.status ?? (error ? "error" : endUs === undefined ? "unset" : "ok"),
      model: sent.model ?? usage?.model ?? undefined,
      provider: sent.provider ?? usage?.provider ?? undefined,
      correlation: { ...sent.correlation, project },
      is_root: sent.is_root ?? sent.parent_span_id === undefined,
      is_event: sent.is_event ?? false,
    },
  };
}
