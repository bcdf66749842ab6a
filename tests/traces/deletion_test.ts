import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { TraceDatabase } from "../../core/traces/trace_database.ts";
import { task } from "../support/steps.ts";
import { execute } from "../support/postgres.ts";
import { at, createLab, span, traceId } from "./lab.ts";

const score = (number, more) => ({ trace_id: traceId(number), scorer_id: "s", value: 1, ...more });

Deno.test("a deleted user leaves no word in the file, and others' traces stay", async () => {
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
  expect(await lab.daemon.tracing.deleteUserTraces({ project: "default" }, "u"))
    .toEqual({ traces: 1, spans: 302, scores: 2 });
  expect(await lab.found({ q: "shared" })).toEqual([2]);
  expect(await lab.found({ project: "other" })).toEqual([1]);

  if (lab.database) return expect(lab.storedBytes()).not.toContain("zzmarker");
  const db = new DatabaseSync(lab.pool.traceFile);
  expect(db.prepare("PRAGMA integrity_check").get().integrity_check).toBe("ok");
  expect(db.prepare("SELECT term FROM terms WHERE doc >> 28 = 1").all()).toEqual([]);
  db.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  db.close();
  expect(lab.storedBytes().includes("zzmarker")).toBe(false);
});

Deno.test("a long span is found across its pieces, and is erased in small commits", async () => {
  await using lab = await createLab();
  const text = (count) => Array.from({ length: count }, (_, n) => `zz${n}`).join("-");
  const long = { input: text(4000), output: text(3000) };
  await lab.ingest(span(1, 1, { input: text(5000), output: text(5000) }), span(2, 1));
  await lab.ingest(span(1, 1, long));
  expect(await lab.found({ q: "zz4999" })).toEqual([]);
  // The first cut falls among these.
  for (let n = 640; n < 740; n += 4) {
    expect(await lab.found({ q: [0, 1, 2, 3, 4].map((at) => `zz${n + at}`).join("-") })).toEqual([
      1,
    ]);
  }

  const { commitDeletion } = TraceDatabase.prototype;
  using _restore = {
    [Symbol.dispose]: () => TraceDatabase.prototype.commitDeletion = commitDeletion,
  };
  const charsByCommit = [];
  TraceDatabase.prototype.commitDeletion = function (work) {
    return commitDeletion.call(this, (store) => {
      charsByCommit.unshift(0);
      const run = (words) => (charsByCommit[0] += words.text.length, store.words.remove.run(words));
      return work({ ...store, words: { ...store.words, remove: { run } } });
    });
  };
  expect(await lab.daemon.tracing.deleteTraces({ project: "default" }, [traceId(1)]))
    .toEqual({ traces: 1, spans: 1, scores: 0 });
  expect(charsByCommit.length).toBeGreaterThan(4);
  expect(Math.max(...charsByCommit)).toBeLessThan(13_000);

  if (lab.database) {
    const left = "SELECT id >> 28 AS trace FROM words UNION SELECT span FROM words_to_remove";
    return expect(execute(lab.database.url, left)).toEqual([{ trace: 2 }]);
  }
  using db = new DatabaseSync(lab.pool.traceFile);
  expect(db.prepare("SELECT DISTINCT doc >> 28 AS trace FROM terms").all()).toEqual([{ trace: 2 }]);
  expect(db.prepare("SELECT * FROM words_to_remove").all()).toEqual([]);
});

Deno.test("a span that comes late for a deleted trace is dropped", async () => {
  await using lab = await createLab();
  await lab.ingest(span(1, 1));
  expect(await lab.daemon.tracing.deleteTraces({ project: "default" }, [traceId(1), traceId(2)]))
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
  expect(await lab.daemon.tracing.deleteOldTraces({ project: "default" }, lab.clock.nowMs() + 1))
    .toEqual({ traces: 1, spans: 1, scores: 2 });
  expect((await lab.list()).traces.map(({ name }) => name)).toEqual(["flow", "span 1"]);
});
