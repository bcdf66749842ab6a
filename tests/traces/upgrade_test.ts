import { expect } from "expect";
import { cpSync } from "node:fs";
import { readContents } from "../../core/maintenance/backup.ts";
import { restore } from "../../core/maintenance/restore.ts";
import { poolOf, serveProject } from "../fixtures/project.ts";
import { openReader } from "../simulation/store_reader.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";
import { inRepository } from "../support/ray.ts";

Deno.test("traces that 0.1.0 stored are found by their ids, and erased from the index", async () => {
  using project = createFolder();
  const backupDir = inRepository("tests/fixtures/runs-1-traces-1/backup");
  const contents = readContents(backupDir);
  const pool = poolOf(project.dir);
  cpSync(`${backupDir}/../project`, project.dir, { recursive: true });
  await restore(pool, backupDir, contents);
  await using world = await serveProject(project.dir, fakeClock(Date.parse(contents.taken_at)));

  const { traces } = (await world.steps.get("/traces")).body;
  expect(traces).toHaveLength(5);
  for (const { trace_id: id, correlation, open_span_count: open, is_complete: isOver } of traces) {
    expect(open === 0).toBe(isOver);
    for (const q of [id, id.slice(-6), correlation.run_id]) {
      expect((await world.steps.get(`/traces?q=${q}`)).body.traces).toMatchObject([{
        trace_id: id,
      }]);
    }
  }
  await world.daemon.tracing.deleteTraces(
    { project: "default" },
    traces.map(({ trace_id: id }) => id),
  );
  using store = openReader(pool.traceFile);
  expect(store.rows("SELECT term FROM terms")).toEqual([]);
});
