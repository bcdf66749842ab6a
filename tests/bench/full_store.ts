import { ok } from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { createProject } from "../support/ray.ts";
import { median } from "./measure.ts";
import { throughputOf } from "./steps.ts";

const ENDED_RUNS = 1_000_000;
const POOL = ".raymond/serve-state";

/** Opens a store that no daemon holds, with a table `copies` of the numbers from 1. */
function openForFilling(file) {
  const db = new DatabaseSync(file, { enableForeignKeyConstraints: false });
  db.exec(`
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000;
    PRAGMA temp_store = MEMORY; PRAGMA ignore_check_constraints = ON;
    CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY);
    INSERT INTO copies WITH RECURSIVE numbers (n) AS (
      SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${ENDED_RUNS}
    ) SELECT n FROM numbers`);
  return db;
}

/** Adds a million copies of the rows that meet `condition`. `changes` gives some columns new SQL. */
function copyRows(db, table, condition, changes) {
  const columns = db.prepare(`SELECT name FROM pragma_table_info('${table}')`).all();
  db.exec(`
    CREATE TEMP TABLE model AS SELECT * FROM ${table} WHERE ${condition};
    INSERT INTO ${table} SELECT ${columns.map(({ name }) => changes[name] ?? name)}
    FROM copies CROSS JOIN model;
    DROP TABLE model`);
}

const highest = (db, table) => db.prepare(`SELECT max(rowid) AS id FROM ${table}`).get().id;

/** Ids begin with their time, as the model's does. The copies' are earlier, and in order. */
const earlierId = (prefix, id) =>
  `'${prefix}' || printf('%012x', ${Date.now() - 2 * ENDED_RUNS} + n) || substr(${id}, ${
    prefix.length + 13
  })`;

function fillRuns(file) {
  using db = openForFilling(file);
  const { id } = db.prepare("SELECT id FROM runs LIMIT 1").get();
  const runId = earlierId("run_", `'${id}'`);
  const ordinal = `${highest(db, "runs")} + n`;
  copyRows(db, "runs", `id = '${id}'`, {
    ordinal,
    id: runId,
    root_id: runId,
    trace_id: earlierId("", "trace_id"),
    idempotency_key: "idempotency_key || n",
  });
  const ofRun = `run_id = '${id}'`;
  copyRows(db, "attempts", ofRun, { id: "NULL", run_id: runId, run_ordinal: ordinal });
  copyRows(db, "journal", ofRun, { ordinal: "NULL", run_id: runId });
  for (const table of ["run_values", "results"]) copyRows(db, table, ofRun, { run_id: runId });
  db.exec(`UPDATE counters SET traced_ordinal = ${highest(db, "journal")}`);
}

/** The copies are left out of the index of words, which would take many minutes to fill. */
function fillTraces(file) {
  using db = openForFilling(file);
  const id = `(${highest(db, "traces")} + n)`;
  copyRows(db, "traces", "id = 1", { id, trace_id: earlierId("", "trace_id") });
  copyRows(db, "spans", "id >> 22 = 1", { id: `id + ((${id} - 1) << 22)` });
}

export async function fullStore() {
  await using full = createProject();
  await throughputOf([], full);
  for (const [name, fill] of [["ray.runs.db", fillRuns], ["ray.db", fillTraces]]) {
    fill(full.path(`${POOL}/${name}`));
    // Or the first round would share the disk with the copies.
    using file = await Deno.open(full.path(`${POOL}/${name}`));
    await file.sync();
  }
  const pairs = [];
  for (let round = 0; round < 3; round++) {
    pairs.push([
      (await throughputOf()).stepsPerSecond,
      (await throughputOf([], full)).stepsPerSecond,
    ]);
  }
  using db = new DatabaseSync(full.path(`${POOL}/ray.runs.db`));
  const { count } = db.prepare(
    "SELECT sum(count) AS count FROM run_counts WHERE status = 'succeeded'",
  ).get();
  ok(count > ENDED_RUNS, `Only ${count} runs were kept`);
  return `In a store of 1,000,000 ended runs: ${
    median(pairs.map(([, inFull]) => inFull)).toFixed(0)
  } steps/s, ` +
    `${
      (100 * median(pairs.map(([inEmpty, inFull]) => inFull / inEmpty))).toFixed(0)
    }% of an empty store's`;
}
