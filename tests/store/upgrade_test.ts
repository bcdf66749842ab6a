// The facts that the first format kept in a step key, an agent's JSON or the journal.

import { expect } from "expect";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import firstFormat from "../../core/store/sqlite/migrations/001_runs.sql" with { type: "text" };
import { openStore } from "../../core/store/store.ts";
import { openReader } from "../simulation/store_reader.ts";
import { createFolder } from "../support/folder.ts";

const OF_RUN = { project: "p", definition_id: "d", definition_version: 1, created_ms: 0 };
const DEFAULTS = {
  runs: {
    ...OF_RUN,
    ...{ id: "r", root_id: "r", status: "running", trace_id: "", span_id: "", depth: 0 },
    ...{ updated_ms: 0, correlation_json: {} },
  },
  attempts: {
    ...OF_RUN,
    ...{ attempt: 0, kind: "task", effect: "at_least_once", status: "failed", ended_ms: 9 },
    ...{ run_ordinal: 1, rank: 0, is_held: 0, failures: 0, span_id: "", first_seq: 0 },
    takes_run_input: 0,
  },
};

/** Writes `tables` in the first format, all of one run, and gives the upgraded rows of each query. */
function upgraded(form, tables, ...queries) {
  using folder = createFolder();
  const file = folder.path("runs.db");
  const db = openSqlite(file, [firstFormat], {});
  for (const [table, rows] of Object.entries({ runs: [{ form }], ...tables })) {
    for (const given of rows) {
      const isOfRun = table !== "runs" && table !== "definitions";
      const row = { ...isOfRun && { run_id: "r" }, ...DEFAULTS[table], ...given };
      const values = Object.values(row).map((v) => v instanceof Object ? JSON.stringify(v) : v);
      db.prepare(`INSERT INTO ${table} (${Object.keys(row)}) VALUES (${values.map(() => "?")})`)
        .run(...values);
    }
  }
  db.close();
  openStore(file)[Symbol.dispose]();
  using store = openReader(file);
  return queries.map((sql) => store.rows(sql).map(Object.values));
}

const journalOf = (...rows) =>
  rows.map(([kind, payload_json = {}], seq) => ({ seq, kind, payload_json, at_ms: 100 + seq }));

function agentAt(id, status, state, more) {
  const body_json = { place: { state }, given: {}, counts: { visits: { [state]: 12 } }, ...more };
  return { id, status, body_json };
}

Deno.test("an upgrade splits step keys whose state names look like their suffixes", () => {
  const [rows] = upgraded("state", {
    attempts: [
      { step_key: "main/a [1] wait.sh[0]" },
      { step_key: "main_é1/v2[0].md[10]/ask", kind: "wait", input_json: { id: "ask_1" } },
      { step_key: "main/ask[3]/wait", kind: "wait" },
    ],
  }, "SELECT agent_id, node_id, ask_id FROM attempts ORDER BY id");
  expect(rows).toEqual([
    ["main", "a [1] wait.sh", null],
    ["main_é1", "v2[0].md", "ask_1"],
    ["main", "ask", null],
  ]);
});

Deno.test("an upgrade moves agents' counts to their attempts, and tells sleeps from limits", () => {
  const [attempts, timers, waits] = upgraded(
    "state",
    {
      agents: [
        agentAt("a", "working", "A.md", { progress: { failures: 2 }, mayHaveActed: true }),
        agentAt("b", "waiting", "B.sh", { rest: { kind: "sleep", next: "C.sh" } }),
        agentAt("c", "asking", "C.sh"),
      ],
      attempts: [
        { step_key: "a/A.md[11]" },
        { step_key: "a/A.md[11]", attempt: 1 },
        { step_key: "c/C.sh[11]/ask", kind: "wait", status: "timed_out", first_seq: 2 },
      ],
      timers: ["a/A.md[11]", "b/B.sh[11]"].map((step_key) => (
        { step_key, kind: "sleep", due_ms: 500 }
      )),
      waits: [{ project: "p", step_key: "c/C.sh[11]/ask", event: "ask_1", created_ms: 103 }],
      journal: journalOf(
        ["agent_resting", { agent_id: "b" }],
        ["run_waiting", { step_key: "c/C.sh[11]/ask" }],
        ["step_failed"],
        ["run_waiting", { step_key: "c/C.sh[11]/ask" }],
      ),
    },
    "SELECT step_key, attempt, status, failures, may_have_acted, created_ms FROM attempts ORDER BY 1, 2",
    "SELECT step_key, kind FROM timers ORDER BY 1",
    "SELECT waits.kind, attempt, ask_id, node_id FROM waits JOIN attempts USING (id)",
  );
  expect(attempts).toEqual([
    ["a/A.md[11]", 0, "failed", 0, 0, 0],
    ["a/A.md[11]", 1, "failed", 2, 1, 0],
    ["b/B.sh[11]/sleep", 0, "waiting", 0, 0, 100],
    ["c/C.sh[11]/ask", 0, "timed_out", 0, 0, 101],
    ["c/C.sh[11]/ask", 1, "waiting", 0, 0, 103],
  ]);
  expect(timers).toEqual([["a/A.md[11]", "usage_limit"], ["b/B.sh[11]/sleep", "sleep"]]);
  expect(waits).toEqual([["ask", 1, "ask_1", "C.sh"]]);
});

Deno.test("an upgrade knows which failures were final, and which steps may have acted", () => {
  const reported = (kind, last_seq) => (
    { is_ended_by_lease: 1, error_json: { class: kind }, last_seq }
  );
  const once = { effect: "at_most_once", started_ms: 1 };
  const [rows] = upgraded("step", {
    attempts: [
      { step_key: "p/spent", ...reported("retryable", 0) },
      { step_key: "p/between", ...reported("retryable", 1) },
      { step_key: "p/refused", ...once, ...reported("fatal", 1) },
      { step_key: "p/cut", ...once, error_json: { class: "cancelled" } },
      { step_key: "e[7]", status: "pending", ended_ms: null, is_held: 1 },
    ],
    journal: journalOf(...[0, 2].map((attempts_left) => ["step_failed", { attempts_left }])),
  }, "SELECT node_id, is_final, may_have_acted, blocked_by FROM attempts ORDER BY id");
  expect(rows).toEqual([
    ["p", 1, 0, null],
    ["p", 0, 0, null],
    ["p", 1, 0, null],
    ["p", 0, 1, null],
    ["e", 0, 0, "fan_out"],
  ]);
});

Deno.test("an upgrade gives each past or open sleep an attempt, and a skipped one no second", () => {
  const steps = ["past", "skipped", "open"].map((id) => ({ id, kind: "sleep" }));
  const [rows] = upgraded("step", {
    definitions: [
      { project: "p", id: "d", version: 1, hash: "", created_ms: 0, body_json: { steps } },
    ],
    attempts: [{ step_key: "skipped", status: "skipped" }],
    timers: [{ step_key: "open", kind: "sleep", due_ms: 500 }],
    journal: journalOf(
      ["run_started"],
      ["run_cursor", { index: 1 }],
      ["step_skipped"],
      ["run_cursor", { index: 2 }],
    ),
  }, "SELECT step_key, status, created_ms, ended_ms FROM attempts ORDER BY 1");
  expect(rows).toEqual([
    ["open", "waiting", 103, null],
    ["past", "succeeded", 100, 101],
    ["skipped", "skipped", 0, 9],
  ]);
});
