import { expect } from "expect";
import { systemRandom } from "../../core/base/ids.ts";
import { createEngine, DEFAULT_ENGINE_CONFIG } from "../../core/engine/engine.ts";
import { cancelRun } from "../../core/engine/endings.ts";
import { createRun } from "../../core/engine/runs.ts";
import { setTimer, startTimerLoop } from "../../core/engine/timers.ts";
import { sleepUntil } from "../../core/engine/waits.ts";
import { openStore } from "../../core/store/store.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createFolder } from "../support/folder.ts";
import { until } from "../support/until.ts";

/** An engine with runs "a" and "b", of a form that does only what `onTimer` does. */
async function createBench(onTimer, onlyRunId) {
  const held = new AsyncDisposableStack();
  const store = held.use(openStore(held.use(createFolder()).path("runs.db")));
  const clock = fakeClock(0);
  const fired = [];
  const reported = [];
  const form = {
    hasCleanup: () => false,
    handle(tx, _run, { attempt: { stepKey } = {} }) {
      if (stepKey === undefined) return;
      onTimer?.(tx, stepKey);
      fired.push(`${stepKey}@${tx.nowMs}`);
    },
  };
  const report = (error) => reported.push(error.message);
  const engine = createEngine({
    store,
    clock,
    random: systemRandom,
    config: DEFAULT_ENGINE_CONFIG,
    forms: { state: form },
    report,
    onlyRunId,
  });
  held.use(startTimerLoop(engine));
  await engine.command((tx) => {
    for (const id of ["a", "b"]) {
      createRun(tx, { id, form: "state", definitionId: "w", definitionVersion: 1 }, {
        project: "p",
      });
    }
  });
  const set = (runId, stepKey, dueMs) =>
    engine.command((tx) => {
      const step = { runId, stepKey, nodeId: stepKey };
      if (!tx.store.attempts.latestOfStep.get(step)) sleepUntil(tx, step, dueMs);
      else setTimer(tx, { ...step, kind: "sleep", dueMs });
    });
  return Object.assign(held, { clock, fired, reported, set });
}

Deno.test("timers fire in order, and none early", async () => {
  await using bench = await createBench();
  await bench.set("a", "late", 500);
  await bench.set("a", "soon", 100);
  bench.clock.advance(499);
  await until(() => bench.fired.length === 1);
  bench.clock.advance(1);
  await until(() => bench.fired.length === 2);
  expect(bench.fired).toEqual(["soon@499", "late@500"]);
});

Deno.test("a timer that throws is put off and blocks no other", async () => {
  await using bench = await createBench((tx, stepKey) => {
    if (stepKey === "bad" && tx.nowMs < 1000) throw new Error("not now");
  });
  await bench.set("a", "bad", 10);
  await bench.set("a", "good", 20);
  await bench.set("a", "later", 30);
  bench.clock.advance(20);
  await until(() => bench.fired.length === 1);
  bench.clock.advance(10);
  await until(() => bench.fired.length === 2);
  bench.clock.advance(30_000);
  await until(() => bench.fired.length === 3);
  expect(bench.fired).toEqual(["good@20", "later@30", "bad@30030"]);
  expect(bench.reported).toEqual(["not now"]);
});

Deno.test("a timer that an earlier one of its sweep moved or deleted does not fire", async () => {
  await using bench = await createBench((tx, stepKey) => {
    if (stepKey !== "first") return;
    setTimer(tx, { runId: "a", stepKey: "moved", kind: "sleep", dueMs: 9000 });
    cancelRun(tx, "b");
  });
  await Promise.all([["a", "first"], ["a", "moved"], ["b", "gone"], ["a", "last"]]
    .map(([runId, stepKey], index) => bench.set(runId, stepKey, index + 1)));
  bench.clock.advance(10);
  await until(() => bench.fired.length >= 2);
  expect(bench.fired).toEqual(["first@10", "last@10"]);
});

Deno.test("a process that executes one run leaves the others' timers alone", async () => {
  await using bench = await createBench(undefined, "b");
  await bench.set("a", "theirs", 1);
  await bench.set("b", "ours", 2);
  bench.clock.advance(10);
  await until(() => bench.fired.length > 0);
  expect(bench.fired).toEqual(["ours@10"]);
});
