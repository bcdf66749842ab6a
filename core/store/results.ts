import { Buffer } from "node:buffer";
import { type JsonObject, parseJson } from "../base/json.ts";
import type { Database } from "./database.ts";
import type { Query } from "./query.ts";
import type { RowCache } from "./row_cache.ts";

type RowKey = { runId: string; key: string };
type NodeKey = { runId: string; nodeId: string };

/** Its key is a node's id, `node/branch` for a branch, or `node[3]` for a loop's iteration. */
export type ResultRow = { key: string; value: JsonObject };

/** A run's results whose revisions are from `first` to `last`. */
export type Revisions = { first: number; last: number };

type Copy = Revisions & { fromRunId: string; runId: string; totalBytes: number };
type Newest = { key: string; revision: number; totalBytes: number };

/** What `steps.<id>` reads in a template, what a lease's `prior` is made of, and a code run's history. */
export function resultQueries(db: Database, cache: RowCache) {
  const rows = "SELECT node_id AS key, value_json FROM results WHERE run_id = :runId";
  const after = `SELECT node_id AS key, revision, value_json FROM results
    WHERE run_id = :runId AND revision > :revision ORDER BY revision`;
  const newest = "FROM results WHERE run_id = :runId ORDER BY revision DESC LIMIT 1";
  return cachingNewRuns(cache, {
    set: db.query<ResultRow & { runId: string }>(
      `INSERT INTO results (run_id, node_id, value_json, revision, total_bytes)
       VALUES (:runId, :key, :valueJson, coalesce((SELECT revision ${newest}), 0) + 1,
         coalesce((SELECT total_bytes ${newest}), 0) + octet_length(:valueJson))
       ON CONFLICT (run_id, node_id) DO UPDATE
       SET value_json = excluded.value_json, revision = excluded.revision,
         total_bytes = excluded.total_bytes - octet_length(results.value_json)`,
    ),
    newest: db.query<{ runId: string }, Newest>(
      `SELECT node_id AS key, revision, total_bytes ${newest}`,
    ),
    byKey: db.query<RowKey, ResultRow>(`${rows} AND node_id = :key`),
    /** Keeps the row's revision. */
    amend: db.query<ResultRow & RowKey>(
      "UPDATE results SET value_json = :valueJson WHERE run_id = :runId AND node_id = :key",
    ),
    delete: db.query<RowKey>("DELETE FROM results WHERE run_id = :runId AND node_id = :key"),
    page: db.query<
      { runId: string; revision: number; limit: number },
      ResultRow & { revision: number }
    >(
      `${after} LIMIT +:limit`,
    ),
    /** The node's own row, or its members'. "0" comes after "/", and "]" after "[". */
    ofNode: db.query<NodeKey, ResultRow>(
      `${rows} AND node_id >= :nodeId AND node_id < :nodeId || '0'
       UNION ALL ${rows} AND node_id > :nodeId || '[' AND node_id < :nodeId || ']'`,
    ),
    ofRun: db.query<{ runId: string }, ResultRow>(`${rows} ORDER BY node_id`),
    has: db.query<{ runId: string; key: string }, { revision: number }>(
      "SELECT revision FROM results WHERE run_id = :runId AND node_id = :key",
    ),
    sizesAfter: db.query<
      { runId: string; revision: number; limit: number },
      { key: string; revision: number; bytes: number }
    >(
      `SELECT node_id AS key, revision, octet_length(value_json) AS bytes FROM results
       WHERE run_id = :runId AND revision > :revision ORDER BY revision LIMIT :limit`,
    ),
    /** For a code run's retry: the calls that have no outcome, and all from `revision` on. */
    openOrFrom: db.query<{ runId: string; revision: number }, ResultRow & { revision: number }>(
      `SELECT node_id AS key, revision, value_json FROM results WHERE run_id = :runId
         AND (revision >= :revision OR value_json ->> 'status' IN ('ready', 'started', 'waiting'))
       ORDER BY revision`,
    ),
    /** Only the newest row's total is ever read, so all the copies get the same. */
    copy: db.query<Copy>(
      `INSERT INTO results (run_id, node_id, value_json, revision, total_bytes)
       SELECT :runId, node_id, value_json, revision, :totalBytes FROM results
       WHERE run_id = :fromRunId AND revision BETWEEN :first AND :last`,
    ),
    after: db.query<{ runId: string; revision: number }, ResultRow & { revision: number }>(
      after,
    ),
  });
}

interface CachedResultQueries {
  set: Query<ResultRow & { runId: string }, never>;
  amend: Query<ResultRow & RowKey, never>;
  delete: Query<RowKey, never>;
  byKey: Query<RowKey, ResultRow>;
  newest: Query<{ runId: string }, Newest>;
  after: Query<{ runId: string; revision: number }, ResultRow & { revision: number }>;
}

/** Each step reads these, and on PostgreSQL a read is a round trip. */
function cachingNewRuns<Queries extends CachedResultQueries>(cache: RowCache, queries: Queries) {
  const { set, amend, delete: remove, byKey, newest, after, ...others } = queries;
  const kept = cache.newRunRows();
  const dropping = <Params extends { runId: string }>({ sql, run }: Query<Params, never>) => ({
    sql,
    run: (params: Params): void => (kept.drop(params.runId), run(params)),
  });
  return {
    ...others,
    amend: dropping(amend),
    delete: dropping(remove),
    set: {
      sql: set.sql,
      run(row: ResultRow & { runId: string }): void {
        set.run(row);
        kept.set(row.runId, row.key, row.value);
      },
    },
    byKey: {
      sql: byKey.sql,
      get({ runId, key }: RowKey): ResultRow | undefined {
        const rows = kept.of(runId);
        if (!rows) return byKey.get({ runId, key });
        const row = rows.get(key);
        return row && { key, value: parseJson(row.json) as JsonObject };
      },
    },
    newest: {
      sql: newest.sql,
      get({ runId }: { runId: string }): Newest | undefined {
        const rows = kept.of(runId);
        if (!rows) return newest.get({ runId });
        let last: Newest | undefined;
        for (const [key, { json, revision }] of rows) {
          last = { key, revision, totalBytes: (last?.totalBytes ?? 0) + Buffer.byteLength(json) };
        }
        return last;
      },
    },
    after: {
      sql: after.sql,
      all(since: { runId: string; revision: number }): (ResultRow & { revision: number })[] {
        const rows = kept.of(since.runId);
        if (!rows) return after.all(since);
        return [...rows].filter(([, { revision }]) => revision > since.revision)
          .map(([key, { json, revision }]) => ({
            key,
            revision,
            value: parseJson(json) as JsonObject,
          }));
      },
    },
  };
}
