import { KiB } from "../base/limits.ts";
import { SHORT_ID_CHARS } from "../base/short_id.ts";
import type { Database } from "./database.ts";
import type { ListKey, Run, RunStatus } from "./runs.ts";

/** A larger input or error is passed over unread. */
const MAX_SEARCHED_BYTES = 16 * KiB;

type ListFrom = ListKey & { project: string; definitionId?: string; status: RunStatus };

/** `owner` is the condition for the runs of a project, or of one of its workflows. */
export function runSearchQueries(db: Database, owner: string) {
  const list = `FROM runs
    WHERE ${owner} AND status = :status AND (updated_ms, id) < (:updatedMs, :id)`;
  const ifSmall = (column: string) =>
    `CASE WHEN octet_length(${column}) <= ${MAX_SEARCHED_BYTES} THEN ${column} END`;
  return {
    /** By when they started. Adding 0 keeps SQLite to the list's index, and off the whole table. */
    newestLive: db.query<
      Omit<ListFrom, keyof ListKey | "status"> & { beforeOrdinal: number; limit: number },
      Run
    >(
      `SELECT * FROM runs WHERE ordinal IN (
         SELECT ordinal FROM runs
         WHERE ${owner} AND status = 'running' AND ordinal + 0 < :beforeOrdinal
         ORDER BY ordinal + 0 DESC LIMIT :limit)
       ORDER BY ordinal DESC`,
    ),
    /** The run that comes `count` places further down the list. */
    batchEnd: db.query<ListFrom & { count: number }, ListKey>(
      `SELECT updated_ms, id ${list} ORDER BY updated_ms DESC, id DESC LIMIT 1 OFFSET :count`,
    ),
    /** The runs from `ListFrom` to `endId`, each with its text to search. */
    batch: db.query<
      ListFrom & { endMs: number; endId: string; shortId?: string; takesText: boolean },
      ListKey & { text: string }
    >(
      `SELECT updated_ms, id, CASE WHEN :takesText = 1 THEN concat_ws(' ',
           json_quote(id), json_quote(definition_id), json_quote(coalesce(title, '')),
           json_quote(coalesce(idempotency_key, '')), trace_id,
           ${ifSmall("error_json")},
           (SELECT string_agg(json_quote(value), ' ') FROM json_each(correlation_json)
            WHERE key <> 'project'),
           (SELECT ${ifSmall("value_json")} FROM run_values
            WHERE run_id = runs.id AND name = 'input')) ELSE '' END AS text
       ${list} AND (updated_ms, id) >= (:endMs, :endId)
         AND (CAST(:shortId AS TEXT) IS NULL OR :shortId = CASE WHEN length(id) > ${SHORT_ID_CHARS}
           THEN substr(id, length(id) - ${SHORT_ID_CHARS - 1}) ELSE id END)`,
    ),
  };
}
