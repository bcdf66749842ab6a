import { inspect } from "node:util";
import { expect } from "expect";
import { RetryableError, workflow } from "../../sdk/mod.ts";
import { ResultCache } from "../../sdk/worker/result_cache.ts";
import { allResults } from "../../core/forms/step/results.ts";
import { createStudio } from "./studio.ts";

const TEXT = "t".repeat(2000);

Deno.test("the prior that a worker puts together is the daemon's, at every step", async () => {
  await using studio = await createStudio();
  const { store } = studio.world.daemon.runtime.engine;
  const seen = [];
  const step = (work) => (ctx, input, prior) => {
    seen.push([structuredClone(prior), allResults(store, ctx.runId)]);
    return work(ctx, input, prior);
  };
  const flaky = step((ctx) => {
    if (ctx.attempt === 0) throw new RetryableError("not yet");
    return ctx.stepKey;
  });
  const retry = { maxAttempts: 2, initialMs: 0 };
  const flow = workflow({ id: "flow" })
    .step("list", step(() => [TEXT, "b"]))
    .parallel(
      "all",
      (branches) =>
        branches.step("flaky", flaky, { retry }).step("bad", flaky, { onError: "continue" }),
    )
    .loop(
      "again",
      { maxIterations: 13 },
      (body) =>
        body.step("a", flaky, { retry, when: { path: "iter.index", op: "in", value: [1, 2, 10] } }),
    )
    .foreach("each", { over: "steps.list.output" }, (body) => body.step("b", flaky, { retry }))
    .step("last", step((_ctx, _input, prior) => prior.again));
  await studio.work(flow, { concurrency: 1 });
  await studio.ray.runs.startAndWait({ definitionId: "flow" });

  expect(seen.length).toBe(15);
  for (const [prior, whole] of seen) expect(prior).toEqual(whole);
  const outputs = Array.from(
    { length: 13 },
    (_, at) => [1, 2, 10].includes(at) ? `again[${at}]/a` : null,
  );
  expect(seen.at(-1)[0]).toMatchObject({
    all: { status: "failed" },
    again: { status: "succeeded", outputs },
  });
});

Deno.test("a handler's prior is its own to change, and prints as plain data", () => {
  const cache = new ResultCache();
  const row = (key, revision, output) => ({
    key,
    revision,
    value: { status: "succeeded", output },
  });
  const priorOf = (...new_results) => cache.priorOf({ run_id: "r", new_results }, cache.known());
  const first = priorOf(row("list", 1, [TEXT]), row("p/a", 2, 1));
  first.list.output.pop();
  const second = priorOf(row("p/b", 3, 2));
  expect([first.list.output, second.list.output]).toEqual([[], [TEXT]]);
  expect([Object.keys(first.p), Object.keys(second.p)]).toEqual([["status", "a"], [
    "status",
    "a",
    "b",
  ]]);
  expect(inspect(first)).toContain("output: []");
});

Deno.test("a worker keeps the results of 256 runs, and what a claim has named until its reply", () => {
  const cache = new ResultCache();
  const new_results = [{ key: "a", revision: 1, value: { status: "succeeded", output: TEXT } }];
  cache.priorOf({ run_id: "first", new_results }, cache.known());
  const named = cache.known();
  for (let at = 0; at < 300; at++) cache.priorOf({ run_id: `r${at}`, new_results }, cache.known());
  expect([cache.known().size, cache.known().has("first")]).toEqual([256, false]);
  expect(cache.priorOf({ run_id: "first", new_results: [] }, named).a.output).toBe(TEXT);
});
