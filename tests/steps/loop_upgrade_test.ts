import { expect } from "expect";
import { allResults, iterationsStored } from "../../core/forms/step/results.ts";
import { openSqlite } from "../../core/store/sqlite/open.ts";
import firstFormat from "../../core/store/sqlite/migrations/001_runs.sql" with { type: "text" };
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";

Deno.test("a loop that the first format left midway keeps its outputs, and gets revisions", () => {
  using folder = createFolder();
  const ended = { status: "succeeded", outputs: [1] };
  const open = { status: "failed", outputs: [{ id: "a" }, null, "c", null] };
  const db = openSqlite(folder.path("runs.db"), [firstFormat], {});
  db.exec(`
    INSERT INTO runs (id, form, project, definition_id, definition_version, status, cursor_json,
      trace_id, span_id, root_id, depth, created_ms, updated_ms, correlation_json)
    VALUES ('r', 'step', 'p', 'd', 1, 'running',
      '{"index":1,"construct":"loop","stepKey":"open[3]/a","iteration":3}', '', '', 'r', 0, 0, 0, '{}');
    INSERT INTO results
    VALUES ('r', 'opened', '${JSON.stringify(ended)}'), ('r', 'open', '${JSON.stringify(open)}');
    INSERT INTO attempts (run_id, step_key, rank, attempt, status, output_json, ended_ms, kind,
      effect, project, definition_id, definition_version, run_ordinal, is_held, failures, span_id,
      created_ms, first_seq, takes_run_input)
    SELECT 'r', *, 'task', 'at_least_once', 'p', 'd', 1, 1, 0, 0, '', 0, 0, 1 FROM (VALUES
      ('opened[0]/a', 0, 0, 'succeeded', '1', 0),
      ('open[0]/a', 0, 0, 'failed', NULL, 0), ('open[0]/a', 0, 1, 'succeeded', '{"id":"a"}', 0),
      ('open[1]/a', 1, 0, 'skipped', NULL, 0), ('open[2]/a', 2, 0, 'succeeded', '"c"', 0),
      ('open[3]/a', 3, 0, 'failed', NULL, 0), ('open[3]/a', 3, 1, 'pending', NULL, NULL))`);
  db.close();

  using store = openStore(folder.path("runs.db"));
  expect(allResults(store, "r")).toEqual({ opened: ended, open });
  expect(iterationsStored(store, "r", "open")).toBe(4);
  const rows = store.results.after.all({ runId: "r", revision: 0 });
  expect(rows.map(({ revision }) => revision)).toEqual([1, 2, 3, 4]);
  expect(store.results.newest.get({ runId: "r" }).totalBytes)
    .toBe(rows.map(({ value }) => JSON.stringify(value)).join("").length);
});
