import * as z from "zod";
import { RaylineError } from "../../../core/base/errors.ts";
import { isJsonObject } from "../../../core/base/json.ts";
import { badField } from "../../../core/base/validation.ts";
import { addScore, ingest, scoreTraces } from "../../../core/commands/traces.ts";
import { listOf } from "../../../core/traces/otlp/attributes.ts";
import { readOtlp } from "../../../core/traces/otlp/read.ts";
import { listScorers, listScores, listTraces, readTrace } from "../../../core/views/traces.ts";
import {
  ScoreQuery,
  ScoringBody,
  TraceDetailQuery,
  TraceQuery,
} from "../../../protocol/requests/trace_queries.ts";
import {
  IngestBody,
  OtlpBody,
  SentScore,
  UNSUPPORTED_SIGNALS,
} from "../../../protocol/requests/traces.ts";
import { readBytes, readJson } from "../../http/body.ts";
import { refusalOf } from "../../http/refusal.ts";
import { type Call, route } from "../../http/route.ts";
import { streamObject } from "../../http/streams.ts";

const PROTOBUF = "application/x-protobuf";

export const traceRoutes = [
  route({
    method: "POST",
    path: "/v1/ingest",
    summary: "Store spans and scores; a bad one is rejected alone",
    scope: "ingest",
    body: IngestBody,
    reply: (replies) => replies.IngestReceipt,
    handle({ core, caller, body }) {
      return ingest(core, {
        spans: body.spans ?? [],
        scores: body.scores ?? [],
        unsupported: UNSUPPORTED_SIGNALS.map((signal) => ({
          signal,
          count: listOf(body[signal]).length,
        })),
        ingestKey: body.ingest_key,
        project: body.project && caller.project(body.project),
        reachable: caller.projects,
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/traces",
    summary: "Store spans that OpenTelemetry exports, as OTLP in JSON or protobuf",
    scope: "ingest",
    rawBodies: { "application/json": OtlpBody, [PROTOBUF]: z.file() },
    reply: (replies) => replies.OtlpReceipt,
    handle(call) {
      const isProtobuf = /protobuf/i.test(call.request.headers.get("content-type") ?? "");
      return isProtobuf ? takeProtobuf(call) : takeJson(call);
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/traces",
    summary: "List traces, by default the newest first",
    scope: "read",
    query: TraceQuery,
    reply: (replies) => replies.TracePage,
    handle({ core, caller, query, request }) {
      const { status, kind, name, model, environment, tags, sort, order, limit } = query;
      const scored = query.has_score;
      return listTraces(core, {
        ...{ status, kind, name, model, environment, tags, sort, order, limit },
        project: caller.project(query.project),
        words: query.q,
        sessionId: query.session_id,
        userId: query.user_id,
        threadId: query.thread_id,
        fromUs: query.from,
        toUs: query.to,
        minDurationMs: query.min_duration_ms,
        maxDurationMs: query.max_duration_ms,
        minCostUsd: query.min_cost,
        maxCostUsd: query.max_cost,
        minTokens: query.min_tokens,
        isScored: scored === undefined ? undefined : scored !== "false",
        scorerId: scored === "true" || scored === "false" ? undefined : scored,
        scoreBelow: query.score_below,
        scoreAbove: query.score_above,
        after: query.cursor,
      }, request.signal);
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/traces/:traceId",
    summary: "Read a trace with its spans, and with include=scores its scores",
    scope: "read",
    query: TraceDetailQuery,
    reply: (replies) => replies.TraceDetail,
    async handle({ core, caller, query, params }) {
      const key = { project: caller.project(query.project), traceId: params.traceId.toLowerCase() };
      const withScores = query.include?.some((name) => name === "scores" || name === "all");
      return streamObject(await readTrace(core, key, withScores ?? false), "spans");
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/scores",
    summary: "Give a trace a score",
    scope: "write",
    body: SentScore,
    reply: (replies) => replies.Score,
    handle({ core, caller, body }) {
      const project = caller.project(body.project ?? body.correlation?.project);
      return addScore(core, { ...body, project });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/scores",
    summary: "List scores, newest first",
    scope: "read",
    query: ScoreQuery,
    reply: (replies) => replies.ScorePage,
    handle({ core, caller, query }) {
      const { trace_id: traceId, scorer_id: scorerId, cursor: after, limit } = query;
      const project = caller.project(query.project);
      return listScores(core, {
        ...{ project, traceId, scorerId, after, limit },
        source: query.source,
        experimentId: query.experiment_id,
        minValue: query.min_value,
        maxValue: query.max_value,
        fromMs: query.from && Math.floor(query.from / 1000),
        toMs: query.to && Math.floor(query.to / 1000),
      });
    },
  }),
  route({
    method: "POST",
    path: "/v1/api/score",
    summary: "Run built-in scorers over stored traces",
    scope: "write",
    body: ScoringBody,
    reply: (replies) => replies.Scoring,
    handle({ core, caller, body }) {
      const project = caller.project(body.project);
      return scoreTraces(core, {
        project,
        traceIds: body.trace_ids,
        scorerIds: body.scorers,
        config: body.config ?? {},
        isDryRun: body.dry_run ?? false,
      });
    },
  }),
  route({
    method: "GET",
    path: "/v1/api/scorers",
    summary: "List the built-in scorers",
    scope: "read",
    reply: (replies) => replies.Scorer.array(),
    handle: listScorers,
  }),
];

async function takeJson(call: Call<"/v1/traces">): Promise<object> {
  const request = await readJson(call.request, call.daemon.timeouts);
  // Any other shape would be answered with a success, and nothing of it stored.
  if (
    !isJsonObject(request) ||
    !(Array.isArray(request.resourceSpans) || Object.keys(request).length === 0)
  ) {
    const problem = "must be a list, as in an OTLP trace request. Native spans go to /v1/ingest";
    throw badField(["resourceSpans"], problem, "bad_request");
  }
  return await take(call, await readOtlp(request, "hex"));
}

async function takeProtobuf(call: Call<"/v1/traces">): Promise<Response> {
  const { decodeRequest, encode } = await import("../../../core/traces/otlp/protobuf.ts");
  const headers = { "content-type": PROTOBUF };
  try {
    const request = decodeRequest(await readBytes(call.request, call.daemon.timeouts));
    const receipt = await take(call, await readOtlp(request, "base64"));
    return new Response(encode("Response", receipt), { headers });
  } catch (error) {
    if (!(error instanceof RaylineError)) throw error;
    const { status, body } = refusalOf(error, "v1");
    return new Response(encode("Refusal", body), { status, headers });
  }
}

async function take({ core, caller }: Call<"/v1/traces">, spans: unknown[]): Promise<object> {
  const delivery = { spans, scores: [], reachable: caller.projects };
  const { rejected, errors } = await ingest(core, delivery);
  const [first] = errors ?? [];
  const errorMessage = `span ${first?.index}: ${first?.message}`;
  return first ? { partialSuccess: { rejectedSpans: String(rejected), errorMessage } } : {};
}
