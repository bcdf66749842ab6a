import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createLab, named } from "./lab.ts";

const SKIPPED = 600;
const never = { path: "input.never", op: "exists" };

/** One run of "flow" journals a long backlog, so it wakes the traces' own thread. */
async function createBusyLab() {
  const lab = await createLab();
  const steps = Array.from({ length: SKIPPED }, (_, n) => task(`s${n}`, { when: never }));
  await lab.steps.define("flow", steps);
  const { keeper } = lab.daemon.tracing.pipeline;
  const lend = keeper.lend.bind(keeper);
  lab.loans = 0;
  keeper.lend = () => {
    const loan = lend();
    if (loan) lab.loans++;
    return loan;
  };
  await until(async () => {
    await lab.steps.start("flow");
    await lab.daemon.tracing.catchUp();
    return lab.loans > 0;
  });
  return lab;
}

Deno.test("the traces' thread lands whole, redacted traces, and goes when the runs are quiet", async () => {
  await using lab = await createBusyLab();
  const loansBefore = lab.loans;
  const run = await lab.steps.start("flow", { input: { password: "planted", word: "visible" } });

  const detail = await lab.traceOf(run);
  expect(lab.loans).toBeGreaterThan(loansBefore);
  expect(detail.trace).toMatchObject({ status: "ok", span_count: SKIPPED + 1 });
  expect(named(detail, "flow").input).toEqual({ password: "[redacted]", word: "visible" });
  expect((await lab.list({ q: "visible" })).traces).toHaveLength(1);

  lab.clock.advance(60_000);
  const loansAtRest = lab.loans;
  await lab.steps.define("small", [task("s", { when: never })]);
  expect((await lab.traceOf(await lab.steps.start("small"))).trace.span_count).toBe(2);
  expect(lab.loans).toBe(loansAtRest);
  expect(lab.logged.filter(({ level }) => level === "error")).toEqual([]);
});

Deno.test("an erasure that meets a slice on the other thread leaves nothing of the user", async () => {
  await using lab = await createBusyLab();
  const { first } = await lab.steps.start("flow", {
    input: "planted",
    correlation: { user_id: "leaver" },
  });
  const loansBefore = lab.loans;

  const landing = lab.daemon.tracing.catchUp();
  expect(lab.loans).toBe(loansBefore + 1);
  const key = { project: "default", traceId: first.trace_id };
  expect(lab.daemon.tracing.read(({ traces }) => traces.find.get(key))).toBeDefined();
  const { file } = lab.daemon.runtime.engine.store.upkeep;
  const { compact } = file;
  const loansWhileWiping = [];
  file.compact = (signal) => {
    loansWhileWiping.push(lab.daemon.tracing.pipeline.keeper.lend());
    return compact(signal);
  };
  await Promise.all([landing, lab.daemon.records.erase("default", "leaver")]);

  expect(new Set(loansWhileWiping)).toEqual(new Set([undefined]));
  expect((await lab.list({ user_id: "leaver" })).traces).toEqual([]);
  expect(lab.storedBytes()).not.toContain("planted");
});

Deno.test("spans that the thread could not write are held back, and land later", async () => {
  await using lab = await createBusyLab();
  const run = await lab.steps.start("flow");
  const other = new DatabaseSync(lab.pool.traceFile);
  other.exec("PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE");
  const loansBefore = lab.loans;
  await lab.daemon.tracing.catchUp();
  other.close();

  expect(lab.loans).toBe(loansBefore + 1);
  expect(lab.logged.at(-1).message).toMatch(/Traces are held back.*locked/);
  expect((await lab.traceOf(run)).trace.span_count).toBe(SKIPPED + 1);
});

Deno.test("the thread keeps no connection to the trace store between slices", async () => {
  await using lab = await createBusyLab();
  // SQLite deletes the log when the last connection closes.
  lab.daemon.tracing.pipeline.keeper[Symbol.dispose]();
  expect(existsSync(`${lab.pool.traceFile}-wal`)).toBe(false);
});
