import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { task } from "../support/steps.ts";
import { at, createLab, span, traceId } from "./lab.ts";

const score = (number, more) => ({ trace_id: traceId(number), scorer_id: "s", value: 1, ...more });

Deno.test("a forgotten user leaves no word in the file, and others' traces stay", async () => {
  await using lab = await createLab();
  const correlation = { user_id: "u" };
  const many = (trace, input) =>
    Array.from({ length: 300 }, (_, n) => span(trace, n + 1, { input }));
  await lab.ingest(span(1, 1, { status: "unset", end_time: null, input: "zzmarker first" }));
  await lab.post("/v1/ingest", {
    spans: [
      ...many(1, "zzmarker\nshared"),
      span(1, 999, { correlation, output: { zzmarker: 1e20 } }),
      span(1, 998, { model: "zzmarker-1", error: { message: "zzmarker 退款" } }),
      ...many(2, "shared"),
      span(1, 1, { correlation: { ...correlation, project: "other" } }),
    ],
    scores: [score(1, { reason: "zzmarker" }), score(2), score(7, { correlation })],
  });
  expect(await lab.daemon.tracing.forgetUser("default", "u"))
    .toEqual({ traces: 1, spans: 302, scores: 2 });
  expect(await lab.found({ q: "shared" })).toEqual([2]);
  expect(await lab.found({ project: "other" })).toEqual([1]);

  const db = new DatabaseSync(lab.pool.traceFile);
  expect(db.prepare("PRAGMA integrity_check").get().integrity_check).toBe("ok");
  expect(db.prepare("SELECT term FROM terms WHERE doc >> 23 = 1").all()).toEqual([]);
  db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  db.close();
  expect(lab.storedBytes().includes("zzmarker")).toBe(false);
});

Deno.test("a span that comes late for a forgotten trace is dropped", async () => {
  await using lab = await createLab();
  await lab.ingest(span(1, 1));
  expect(await lab.daemon.tracing.forgetTraces("default", [traceId(1), traceId(2)]))
    .toEqual({ traces: 1, spans: 1, scores: 0 });
  await lab.ingest(span(1, 2), span(2, 1), span(3, 1));
  expect(await lab.found()).toEqual([3]);
});

Deno.test("old traces go, but not one that went on past the cutoff or whose run is live", async () => {
  await using lab = await createLab();
  const run = await lab.steps.begin([task("a")]);
  await lab.post("/v1/ingest", {
    spans: [span(1, 1), span(2, 1, { end_time: at(1e7) })],
    scores: [score(1), score(2), score(9)],
  });
  await lab.traceOf(run);
  expect(await lab.daemon.tracing.forgetOlder("default", lab.clock.nowMs() + 1))
    .toEqual({ traces: 1, spans: 1, scores: 2 });
  expect((await lab.list()).traces.map(({ name }) => name)).toEqual(["flow", "span 1"]);
});
