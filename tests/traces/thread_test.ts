import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { sqliteTest } from "../support/postgres.ts";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createLab, named, openConnection } from "./lab.ts";

const SKIPPED = 600;
const never = { path: "input.never", op: "exists" };

/** One run of "flow" journals a long backlog, so it wakes the outbox's thread. */
async function createBusyLab() {
  const lab = await createLab();
  const steps = Array.from({ length: SKIPPED }, (_, n) => task(`s${n}`, { when: never }));
  await lab.steps.define("flow", steps);
  lab.slicesSent = 0;
  spyOnThread(lab);
  await until(async () => {
    await lab.steps.start("flow");
    await lab.daemon.tracing.flush();
    return lab.slicesSent > 0;
  });
  return lab;
}

const { postMessage } = Worker.prototype;
Deno.test.afterEach(() => void (Worker.prototype.postMessage = postMessage));

/** Counts the slices that go to the thread. `lab.beforeSlice` may hold one back. */
function spyOnThread(lab) {
  Worker.prototype.postMessage = async function (request, ...rest) {
    if (request.slice && request.traceStore) {
      lab.slicesSent++;
      await lab.beforeSlice?.();
    }
    postMessage.call(this, request, ...rest);
  };
}

Deno.test("the traces' thread writes whole, redacted traces, and goes when the runs are quiet", async () => {
  await using lab = await createBusyLab();
  const slicesBefore = lab.slicesSent;
  const run = await lab.steps.start("flow", { input: { password: "planted", word: "visible" } });

  const detail = await lab.traceOf(run);
  expect(lab.slicesSent).toBeGreaterThan(slicesBefore);
  expect(detail.trace).toMatchObject({ status: "ok", span_count: SKIPPED + 1 });
  expect(named(detail, "flow").input).toEqual({ password: "[redacted]", word: "visible" });
  expect((await lab.list({ q: "visible" })).traces).toHaveLength(1);

  lab.clock.advance(60_000);
  const slicesAtRest = lab.slicesSent;
  await lab.steps.define("small", [task("s", { when: never })]);
  expect((await lab.traceOf(await lab.steps.start("small"))).trace.span_count).toBe(2);
  expect(lab.slicesSent).toBe(slicesAtRest);
  expect(lab.logged.filter(({ level }) => level === "error")).toEqual([]);
});

Deno.test("an erasure waits for the thread's slice, and other requests are answered", async () => {
  await using lab = await createBusyLab();
  await lab.steps.start("flow", { input: "planted", correlation: { user_id: "leaver" } });
  const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()];
  lab.beforeSlice = () => (reached.resolve(), released.promise);
  const flushing = lab.daemon.tracing.flush();
  await reached.promise;

  let hasRead = false;
  const reading = lab.daemon.tracing.projects().then(() => hasRead = true);
  const erasing = lab.daemon.maintenance.erase("default", "leaver");
  expect((await lab.get("/v1/api/scorers")).status).toBe(200);
  expect(hasRead).toBe(false);
  released.resolve();
  await Promise.all([flushing, reading, erasing]);

  expect((await lab.list({ user_id: "leaver" })).traces).toEqual([]);
  expect(lab.storedBytes()).not.toContain("planted");
});

Deno.test("the thread gets no slice while the stores are being wiped", async () => {
  await using lab = await createBusyLab();
  const slicesBefore = lab.slicesSent;
  const { file } = lab.daemon.runtime.engine.store.upkeep;
  const { compact } = file;
  let run;
  file.compact = async (signal) => {
    run = await lab.steps.start("flow");
    await lab.daemon.tracing.flush();
    return compact(signal);
  };
  await lab.daemon.maintenance.erase("default", "nobody");

  expect((await lab.traceOf(run)).trace.span_count).toBe(SKIPPED + 1);
  expect(lab.slicesSent).toBe(slicesBefore);
});

sqliteTest(
  "spans that the thread could not write are held back, and are written later",
  async () => {
    await using lab = await createBusyLab();
    const run = await lab.steps.start("flow");
    const other = new DatabaseSync(lab.pool.traceFile);
    other.exec("PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE");
    const slicesBefore = lab.slicesSent;
    await lab.daemon.tracing.flush();
    other.close();

    expect(lab.slicesSent).toBe(slicesBefore + 1);
    expect(lab.logged.at(-1).message).toMatch(/Traces are held back.*locked/);
    expect((await lab.traceOf(run)).trace.span_count).toBe(SKIPPED + 1);
  },
);

sqliteTest("the thread keeps no connection to the trace store between slices", async () => {
  await using lab = await createBusyLab();
  // SQLite lets a store leave WAL mode only when no other connection is open.
  const db = await openConnection(lab);
  expect(db.pragma("journal_mode = DELETE")).toEqual(["delete"]);
});
