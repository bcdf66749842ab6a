// Fails when the two databases drift apart: a migration of one alone, or a query that only one takes.

import { expect } from "expect";
import pg from "pg";
import { PostgresDatabase } from "../../core/store/postgres/database.ts";
import { translate } from "../../core/store/postgres/hints.ts";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import { runMigrations, TRACE_MIGRATIONS } from "../../core/store/sqlite/formats.ts";
import { openStore } from "../../core/store/store.ts";
import { openTraceStore } from "../../core/store/traces/store.ts";
import { createFolder } from "../support/folder.ts";
import { createDatabase, execute, postgresTest } from "../support/postgres.ts";

/** Each has its own search index, and its own place for the format. Only one has a leader. */
const OWN_TABLES =
  /^(words(_data|_idx|_config)?|terms|format|leader|deleted_files|set_aside_runs|sqlite_.*)$/;
const TYPES = { INTEGER: "bigint", REAL: "double precision", BLOB: "bytea", TEXT: "text C" };

function openFiles(held) {
  const folder = held.use(createFolder());
  return [runMigrations(folder.dir), TRACE_MIGRATIONS].map((migrations, index) =>
    held.adopt(openSqlite(folder.path(`${index}.db`), migrations, {}), (db) => db.close())
  );
}

function tablesOfSqlite() {
  using held = new DisposableStack();
  return Object.fromEntries(
    openFiles(held).flatMap((db) => {
      const all = (sql, ...values) => db.prepare(sql).all(...values);
      return all("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
        .filter(({ name }) => !OWN_TABLES.test(name)).map(({ name, sql }) => {
          const columns = all("SELECT * FROM pragma_table_info(?)", name);
          const keys = columns.filter(({ pk }) => pk);
          const hasRowId = !sql.includes("WITHOUT ROWID") && keys.length === 1;
          const rowId = hasRowId && keys[0].type === "INTEGER" ? keys[0].name : undefined;
          const indexes = all("SELECT * FROM pragma_index_list(?)", name).map((index) => {
            const [{ sql }] = all(
              "SELECT max(sql) AS sql FROM sqlite_schema WHERE name = ?",
              index.name,
            );
            const parts = all("SELECT name FROM pragma_index_info(?)", index.name);
            return sql ?? `UNIQUE (${parts.map(({ name }) => name)})`;
          });
          return [name, {
            rowId,
            columns: columns.map(({ name, type, notnull, pk, dflt_value }) =>
              `${name} ${TYPES[type] ?? TYPES.TEXT} ${!!(notnull || pk)} ${dflt_value ?? ""}`
            ),
            indexes: [...indexes, ...rowId ? [`UNIQUE (${rowId})`] : []],
            references: all("SELECT * FROM pragma_foreign_key_list(?)", name)
              .map((key) => `${key.from} ${key.table} ${key.on_delete}`).sort(),
            checked: wordsOfChecks(sql.replace(/--.*|DEFAULT '\w*'/g, "")),
          }];
        });
    }),
  );
}

function tablesOfPostgres(url) {
  const all = (sql) => Map.groupBy(execute(url, sql), ({ owner }) => owner);
  const columns = all(
    `SELECT table_name AS owner, concat(column_name, ' ', concat_ws(' ', data_type, collation_name),
       ' ', CAST(is_nullable = 'NO' AS TEXT), ' ', replace(column_default, chr(58) || chr(58) || 'text', '')) AS text
     FROM information_schema.columns WHERE table_schema = 'rayline' ORDER BY ordinal_position`,
  );
  const indexes = all(
    "SELECT tablename AS owner, indexdef AS text FROM pg_indexes WHERE schemaname = 'rayline'",
  );
  const constraints = all(
    `SELECT CAST(CAST(conrelid AS regclass) AS TEXT) AS owner, pg_get_constraintdef(oid) AS text
     FROM pg_constraint WHERE connamespace = to_regnamespace('rayline')`,
  );
  const texts = (rows = []) => rows.map(({ text }) => text);
  return Object.fromEntries(
    [...columns.keys()].filter((name) => !OWN_TABLES.test(name)).map((name) => [name, {
      columns: texts(columns.get(name)),
      indexes: texts(indexes.get(name)),
      references: texts(constraints.get(name)).flatMap((text) => {
        const key = /^FOREIGN KEY \((\w+)\) REFERENCES (\w+)\(\w+\)(?: ON DELETE (.*))?/.exec(text);
        return key ? `${key[1]} ${key[2]} ${key[3] ?? "NO ACTION"}` : [];
      }).sort(),
      checked: wordsOfChecks(texts(constraints.get(name)).join()),
    }]),
  );
}

const wordsOfChecks = (sql) => [...new Set(sql.match(/'\w+'/g))].sort();

/** Its uniqueness, columns and condition as bare words, less the row id with which SQLite ends each. */
function wordsOfIndex(sql, rowId) {
  const [columns, condition = ""] = sql.slice(sql.indexOf("(")).split(/\bWHERE\b/);
  const words = (text) =>
    text.replace(/::\w+|\b(index_key|coalesce)\b|, \(0\)/gi, "").match(/\w+/g) ?? [];
  const parts = words(columns);
  if (parts.length > 1 && parts.at(-1) === rowId) parts.pop();
  return [/UNIQUE/.test(sql) ? "unique" : "", parts, words(condition)].join(" ");
}

postgresTest("both databases have the same tables, columns, keys, checks and indexes", () => {
  using database = createDatabase();
  const [sqlite, postgres] = [tablesOfSqlite(), tablesOfPostgres(database.url)];
  const comparable = (tables) =>
    Object.fromEntries(
      Object.entries(tables).map(([name, { rowId: _, indexes, ...table }]) => [name, {
        ...table,
        indexes: indexes.map((sql) => wordsOfIndex(sql, sqlite[name]?.rowId)).sort(),
      }]),
    );
  expect(Object.keys(sqlite).length).toBeGreaterThan(50);
  expect(comparable(postgres)).toEqual(comparable(sqlite));
});

/** Each query of both stores, as it is written and as PostgreSQL gets it. */
function everyQuery(location) {
  const { query } = PostgresDatabase.prototype;
  const queries = [];
  PostgresDatabase.prototype.query = function (source) {
    const made = query.call(this, source);
    queries.push({ source, sql: made.sql });
    return made;
  };
  try {
    using _ = openStore(location);
    using traces = openTraceStore(location);
    for (const sort of ["start_time", "duration", "cost", "tokens"]) {
      traces.tracePage({ project: "p", sort, order: "desc", after: { key: 1, id: 1 }, limit: 1 });
    }
    for (const [name, value] of Object.entries(TRACE_FILTERS)) {
      traces.tracePage({
        project: "p",
        sort: "start_time",
        order: "desc",
        limit: 1,
        [name]: value,
      });
    }
  } finally {
    PostgresDatabase.prototype.query = query;
  }
  // A backup's paths are mended while it is still a file.
  return queries.filter(({ source }) =>
    !/:to \|\||json_set|pg_index|FROM format|pg_locks|\bleader\b/.test(source)
  );
}

const TRACE_FILTERS = {
  ...Object.fromEntries([
    ..."status kind name model sessionId userId threadId environment".split(" ")
      .map((name) => [name, "a"]),
    ..."fromUs toUs minDurationMs maxDurationMs minCostUsd maxCostUsd minTokens scoreBelow scoreAbove"
      .split(" ").map((name) => [name, 0.5]),
  ]),
  tags: ["a"],
  isScored: true,
  ids: [1],
};

/** While the tables are empty, the second of each pair costs the planner no more than the first. */
const AS_GOOD = {
  attempts_ready: "attempts_ready_by_node",
  runs_by_status: "runs_by_definition",
  scores_by_scorer: "scores_by_time",
};

const quotedIn = (sql) => sql.match(/'[^']*'/g);

function* scansOf(plan) {
  if (plan["Relation Name"] && plan["Node Type"] !== "ModifyTable") yield plan;
  for (const child of plan.Plans ?? []) yield* scansOf(child);
}

postgresTest(
  "PostgreSQL takes every query, and plans it on the indexes that it names",
  async () => {
    using database = createDatabase();
    const queries = everyQuery(database);
    const settings = execute(
      database.url,
      "SELECT name, setting FROM pg_settings WHERE source = 'session'",
    );
    await using held = new AsyncDisposableStack();
    const client = held.adopt(new pg.Client(database.url), (client) => client.end());
    await client.connect();
    for (const { name, setting } of settings) await client.query(`SET ${name} = '${setting}'`);
    const { rows: indexes } = await client.query(
      "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'rayline'",
    );
    const definitionOf = (name) => indexes.find(({ indexname }) => indexname === name).indexdef;

    const files = openFiles(held);

    function scannedBySqlite(source) {
      const { sql } = files[0].query(source);
      const [, whole] = /^(?:DELETE|SELECT \*) FROM (\w+)$/.exec(sql) ?? [];
      return files.flatMap((db) => {
        try {
          return db.prepare(`EXPLAIN QUERY PLAN ${sql}`).all();
        } catch {
          // It is the other store's query, or one of the search index.
          return [];
        }
      }).map(({ detail }) => /^SCAN (\w+)/.exec(detail)?.[1]).concat(whole);
    }

    async function faultsOf({ source, sql }) {
      const nulls = [...new Set(sql.match(/\$\d+/g))].map(() => "NULL");
      await client.query(`DEALLOCATE ALL; PREPARE one AS ${sql}`);
      const { rows } = await client.query(
        `EXPLAIN (FORMAT JSON) EXECUTE one ${nulls.length > 0 ? `(${nulls})` : ""}`,
      );
      const scans = [...scansOf(rows[0]["QUERY PLAN"][0].Plan)];
      const named = [...source.matchAll(/INDEXED BY (\w+)/g)].map(([, name]) => name);
      // SQLite's plan says which tables a query is meant to read through.
      const isReadThrough = (table) => scannedBySqlite(source).includes(table);
      const used = scans.map((scan) => scan["Index Name"]);
      const isWhole = ({ "Index Name": index, "Index Cond": condition = "" }) => {
        if (!index) return true;
        const first = /\((?:index_key\(|COALESCE\(|\(+)?"?(\w+)/.exec(definitionOf(index))[1];
        return !named.includes(index) && !new RegExp(`\\b${first}\\b`).test(condition);
      };
      return [
        ...named.filter((name) => !used.some((one) => one === name || one === AS_GOOD[name])).map((
          name,
        ) => `uses ${used}, not ${name}`),
        ...scans.filter((scan) => isWhole(scan) && !isReadThrough(scan["Relation Name"])).map((
          scan,
        ) => `reads all of ${scan["Index Name"] ?? scan["Relation Name"]}`),
      ];
    }

    const faults = [];
    for (const query of queries) {
      const found = await faultsOf(query).catch((error) => [error.message]);
      if (String(quotedIn(query.sql)) !== String(quotedIn(query.source))) {
        found.push("alters a text");
      }
      if (found.length > 0) faults.push(`${found.join("; ")}: ${query.sql.replace(/\s+/g, " ")}`);
    }
    expect(queries.length).toBeGreaterThan(300);
    expect(faults).toEqual([]);
  },
);

Deno.test("only the hints of a query are reworded", () => {
  const reworded = {
    "SELECT a FROM t INDEXED BY t_by_a LIMIT +:n": "SELECT a FROM t LIMIT :n",
    "INSERT OR FAIL INTO t SELECT a FROM u NOT INDEXED": "INSERT INTO t SELECT a FROM u",
    "WHERE +t.a = b + c ORDER BY +d": "WHERE coalesce(t.a) = b + c ORDER BY coalesce(d)",
    "EXISTS (\n  SELECT 1 FROM t)": "EXISTS (SELECT generate_series(1, 1) FROM t)",
    "attempt_id IS NOT DISTINCT FROM :id": "coalesce(attempt_id, 0) = coalesce(:id, 0)",
  };
  for (const [sql, expected] of Object.entries(reworded)) expect(translate(sql)).toBe(expected);
  for (const sql of ["SELECT a+b, count + 1", "EXISTS (SELECT 10)", "a IS NOT DISTINCT FROM :a"]) {
    expect(translate(sql)).toBe(sql);
  }
});
