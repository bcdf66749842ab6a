import type { SqliteDatabase } from "../database.ts";
import type { SpanHead } from "../../traces/spans.ts";
import { SpendTree } from "../../traces/spend_tree.ts";
import type { Summary, Totals } from "../../traces/traces.ts";

const SCHEMA = `
ALTER TABLE traces ADD COLUMN thread_id TEXT;
ALTER TABLE traces ADD COLUMN environment TEXT;
ALTER TABLE traces ADD COLUMN tags_json TEXT;
UPDATE traces SET thread_id = summary_json ->> '$.correlation.thread_id',
  environment = summary_json ->> '$.correlation.environment',
  tags_json = summary_json ->> '$.lead.tags'
WHERE coalesce(summary_json ->> '$.correlation.thread_id',
  summary_json ->> '$.correlation.environment', summary_json ->> '$.lead.tags') IS NOT NULL;
CREATE INDEX traces_by_thread ON traces (project, thread_id, start_us) WHERE thread_id IS NOT NULL;
CREATE INDEX traces_by_environment ON traces (project, environment, start_us)
  WHERE environment IS NOT NULL;

-- The tokens and costs of the spans under a span, which may itself not have arrived yet.
CREATE TABLE spend_below (
  trace      INTEGER NOT NULL REFERENCES traces (id) ON DELETE CASCADE,
  span_id    TEXT NOT NULL,
  spend_json TEXT NOT NULL,
  PRIMARY KEY (trace, span_id)
) STRICT, WITHOUT ROWID;
`;

/** Adds what the list's newer filters read, and counts each trace's tokens and costs again. */
export function addFiltersAndSpend(db: SqliteDatabase): void {
  db.exec(SCHEMA);
  const spenders = db.query<void, { id: number }>(
    `SELECT DISTINCT id >> 22 AS id FROM spans
     WHERE instr(head_json, '"usage":') OR instr(head_json, '"cost')`,
  );
  const summaryOf = db.query<{ id: number }, { summary: Summary }>(
    "SELECT summary_json FROM traces WHERE id = :id",
  );
  const spansOf = db.query<{ id: number }, { spanId: string; head: SpanHead }>(
    "SELECT span_id, head_json FROM spans WHERE id >> 22 = :id",
  );
  const setBelow = db.query<{ id: number; spanId: string; spend: Totals }>(
    "INSERT INTO spend_below (trace, span_id, spend_json) VALUES (:id, :spanId, :spendJson)",
  );
  const setTotals = db.query<{ id: number; summary: Summary }>(
    `UPDATE traces SET summary_json = :summaryJson,
       cost_usd = coalesce(:summaryJson ->> '$.totals.total_cost', 0),
       tokens = coalesce(:summaryJson ->> '$.totals.total_tokens', 0)
     WHERE id = :id`,
  );
  for (const { id } of spenders.all()) {
    const { summary } = summaryOf.one({ id });
    const { errors = 0, models = 0, tools = 0 } = summary.totals;
    summary.totals = { errors, models, tools };
    const nothing = () => undefined;
    const tree = new SpendTree(summary.totals, { headOf: nothing, spendBelow: nothing });
    for (const { spanId, head } of spansOf.all({ id })) tree.put(spanId, head);
    for (const [spanId, spend] of tree.changedBelow()) setBelow.run({ id, spanId, spend });
    setTotals.run({ id, summary });
  }
}
