import type { Json, JsonObject } from "../../base/json.ts";
import type { Usage } from "../../base/prices/usage.ts";
import type { Database } from "../database.ts";
import type { Totals } from "./traces.ts";

export const MAX_SPANS_PER_TRACE = 2 ** 22;

export type SpanStatus = "unset" | "ok" | "error" | "cancelled";

export type Correlation = { project: string } & Record<string, string | undefined>;

export type SpanCost = {
  currency: string;
  input_cost?: number;
  output_cost?: number;
  total_cost: number;
  price_book?: string;
  is_estimated: boolean;
  priced_as?: string;
};

export type SpanError = { message: string; kind?: string; stack?: string; details?: Json };

export type SpanLink = {
  trace_id: string;
  span_id?: string;
  kind?: string;
  attributes?: Json;
};

/** All of a span but its ids, times and payloads, by the names that the wire has. */
export interface SpanHead {
  parent_span_id?: string;
  /** A parent that is kept in another system. */
  external_parent_span_id?: string;
  links?: SpanLink[];
  entity_kind?: string;
  entity_id?: string;
  entity_name?: string;
  name: string;
  kind: string;
  status: SpanStatus;
  attributes?: JsonObject;
  metadata?: JsonObject;
  tags?: string[];
  model?: string;
  provider?: string;
  model_parameters?: JsonObject;
  usage?: Usage;
  cost?: SpanCost;
  error?: SpanError;
  correlation: Correlation;
  is_root: boolean;
  is_event: boolean;
  /** Only where it was sent, and so may be finer than the times. */
  duration_ns?: number;
}

export interface SpanRow {
  id: number;
  spanId: string;
  startUs: number;
  endUs?: number;
  receivedMs: number;
  head: SpanHead;
  /** JSON, left as text. */
  inputText?: string;
  outputText?: string;
}

const ROW = `id, span_id, start_us, end_us, received_ms, head_json, input_json AS input_text,
  output_json AS output_text`;

/** The condition for the spans of the trace whose row id is the SQL expression `trace`. */
export function inTrace(trace: string): string {
  return `spans.id >= (${trace} << 22) AND spans.id < ((${trace} + 1) << 22)`;
}

/** OR FAIL spares a write its own undo log. A failure undoes the whole transaction anyway. */
export function spanQueries(db: Database) {
  return {
    insert: db.query<SpanRow & { model?: string; userId?: string }>(
      `INSERT OR FAIL INTO spans (id, span_id, start_us, end_us, received_ms, model, user_id,
         head_json, input_json, output_json)
       VALUES (:id, :spanId, :startUs, :endUs, :receivedMs, :model, :userId, :headJson,
         :inputText, :outputText)`,
    ),
    byId: db.query<{ id: number }, SpanRow>(`SELECT ${ROW} FROM spans WHERE id = :id`),
    find: db.query<{ trace: number; spanId: string }, SpanRow>(
      `SELECT ${ROW} FROM spans WHERE id >> 22 = :trace AND span_id = :spanId`,
    ),
    head: db.query<{ trace: number; spanId: string }, { head: SpanHead }>(
      "SELECT head_json FROM spans WHERE id >> 22 = :trace AND span_id = :spanId",
    ),
    /** All that a span holds, as JSON text to search. */
    text: db.query<{ id: number }, { text: string }>(
      "SELECT concat_ws(' ', head_json, input_json, output_json) AS text FROM spans WHERE id = :id",
    ),
    first: db.query<{ trace: number }, SpanRow>(
      `SELECT ${ROW} FROM spans WHERE ${inTrace(":trace")} ORDER BY id LIMIT 1`,
    ),
    /** Of two that start together, the root and then the longer is more likely the parent. */
    idsByStart: db.query<{ trace: number }, { id: number }>(
      `SELECT id FROM spans WHERE ${inTrace(":trace")}
       ORDER BY start_us, head_json -> 'is_root' DESC, end_us DESC NULLS FIRST, id`,
    ),
    toolOutcomes: db.query<{ trace: number; name: string }, { status: SpanStatus }>(
      `SELECT DISTINCT head_json ->> 'status' AS status FROM spans
       WHERE ${inTrace(":trace")} AND head_json ->> 'name' = :name
         AND head_json ->> 'kind' IN ('tool_call', 'mcp_tool_call')`,
    ),
    /** What the spans under a span have spent. That span itself may not have arrived. */
    spendBelow: db.query<{ trace: number; spanId: string }, { spend: Totals }>(
      "SELECT spend_json FROM spend_below WHERE trace = :trace AND span_id = :spanId",
    ),
    setSpendBelow: db.query<{ trace: number; spanId: string; spend: Totals }>(
      `INSERT INTO spend_below (trace, span_id, spend_json) VALUES (:trace, :spanId, :spendJson)
       ON CONFLICT (trace, span_id) DO UPDATE SET spend_json = excluded.spend_json`,
    ),
    delete: db.query<{ id: number }>("DELETE FROM spans WHERE id = :id"),
  };
}
