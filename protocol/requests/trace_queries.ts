import * as z from "zod";
import { optional } from "../../core/base/validation.ts";
import { AuditAction, PayloadObject, ScoreSource, SpanStatus, Text } from "../fields.ts";
import { CommaList, InProject, pageLimit } from "./fields.ts";
import { TimeUs, TraceId } from "./traces.ts";

const Amount = z.coerce.number("must be a number").optional();

const Cursor = z.string().transform((text) => {
  const [, key, id] = /^([\d.e+-]{1,30})_(\d{1,15})$/.exec(text) ?? [];
  return { key: Number(key), id: Number(id) };
}).refine(({ key }) => Number.isFinite(key), "is not one that a page gave");

/** Of these, only scores are ever stored. The others are mcpd's. */
const EXTRAS = ["all", "scores", "logs", "metrics", "feedback"];

const Include = CommaList.refine(
  (names = []) => names.every((name) => EXTRAS.includes(name)),
  "must be scores or all",
);

export const TraceQuery = z.object({
  ...InProject,
  q: z.string().max(1024).optional(),
  status: SpanStatus.optional(),
  kind: Text,
  name: Text,
  model: Text,
  session_id: Text,
  user_id: Text,
  thread_id: Text,
  environment: Text,
  tags: CommaList,
  from: TimeUs.optional(),
  to: TimeUs.optional(),
  min_duration_ms: Amount,
  max_duration_ms: Amount,
  min_cost: Amount,
  max_cost: Amount,
  min_tokens: Amount,
  has_score: Text.meta({ description: "true, false, or the id of a scorer" }),
  score_below: Amount,
  score_above: Amount,
  sort: z.enum(["start_time", "duration", "cost", "tokens"]).default("start_time"),
  order: z.enum(["asc", "desc"]).default("desc"),
  limit: pageLimit(50, 500),
  cursor: Cursor.optional(),
});

export const TraceDetailQuery = z.object({ ...InProject, include: Include });

const MAX_TRACES_SCORED = 1000;

export const ScoreQuery = z.object({
  ...InProject,
  trace_id: TraceId.optional(),
  scorer_id: z.string().optional(),
  source: ScoreSource.optional(),
  experiment_id: z.string().optional(),
  min_value: Amount,
  max_value: Amount,
  from: TimeUs.optional(),
  to: TimeUs.optional(),
  limit: pageLimit(50, 500),
  cursor: Cursor.optional(),
});

export const ScoringBody = z.object({
  ...InProject,
  trace_ids: z.array(TraceId).min(1, "must not be empty").max(MAX_TRACES_SCORED),
  scorers: z.array(z.string()).min(1, "must not be empty"),
  config: optional(PayloadObject),
  dry_run: optional(z.boolean()),
});

const TimeMs = TimeUs.transform((atUs) => Math.floor(atUs / 1000));

export const AuditQuery = z.object({
  ...InProject,
  action: AuditAction.optional(),
  from: TimeMs.optional(),
  to: TimeMs.optional(),
  limit: pageLimit(100, 1000),
});
