import { expect } from "expect";
import { Worker, workflow } from "../../sdk/mod.ts";
import { until } from "../support/until.ts";
import { answer, createStudio, cutOff, never } from "./studio.ts";

/** A one-step workflow whose handler counts its calls and returns when `finish` is called. */
function gated(options) {
  const { promise, resolve } = Promise.withResolvers();
  const gate = { calls: 0, finish: resolve };
  gate.flow = workflow({ id: "gated" }).step("work", () => (gate.calls++, promise), options);
  return gate;
}

Deno.test("three quick steps cost one request each, and the caller one in all", async () => {
  await using studio = await createStudio();
  const three = workflow({ id: "three" }).step("a", () => 1).step("b", () => 2).step("c", () => 3);
  await studio.work(three, { concurrency: 1 });

  expect(await studio.ray.runs.startAndWait({ definitionId: "three" })).toMatchObject({
    stepsUsed: 3,
  });

  const others = studio.sent.map(({ path }) => path).filter((path) => !path.endsWith("/claim"));
  expect(others).toEqual(["/v1/api/workers/register", "/v1/api/runs"]);
  expect(studio.sentTo("/claim").filter(({ body }) => body.results)).toHaveLength(3);
});

Deno.test("a worker fills its slots and never more, past what one claim may carry", async () => {
  await using studio = await createStudio();
  const full = Promise.withResolvers();
  let running = 0;
  let most = 0;
  const wide = workflow({ id: "wide" }).foreach(
    "each",
    { over: "input", concurrency: 300 },
    (body) =>
      body.step("item", async () => {
        most = Math.max(most, ++running);
        if (running === 120) full.resolve();
        await full.promise;
        running--;
      }, { input: "${index}" }),
  );
  await studio.work(wide, { concurrency: 120 });

  const { runId } = await studio.start(wide, Array(300).fill(0));

  let held = 0;
  for await (const { kind } of studio.ray.runs.watch(runId)) {
    held += Number(kind === "step_leased") - Number(kind === "step_finished");
    expect(held).toBeLessThanOrEqual(120);
  }
  expect(most).toBe(120);
  expect((await studio.ray.runs.get(runId)).run.stepsUsed).toBe(300);
});

Deno.test("large results that finish together go in separate requests", async () => {
  await using studio = await createStudio();
  const large = () => "x".repeat(2_500_000);
  const pair = workflow({ id: "pair" }).parallel(
    "both",
    (b) => b.step("a", large).step("b", large),
  );
  await studio.work(pair);

  await studio.ray.runs.startAndWait({ definitionId: "pair" });

  expect(studio.sentTo("/claim").flatMap(({ body }) => body.results?.length ?? [])).toEqual([1, 1]);
});

Deno.test("a step that ends during an outage is handed in after the restart", async () => {
  await using studio = await createStudio();
  const gate = gated();
  await studio.work(gate.flow);
  const run = await studio.start(gate.flow);
  await until(() => gate.calls);

  studio.intercept = cutOff;
  gate.finish("kept");
  await until(() => studio.sentTo("/register").length > 2);
  await studio.restart();
  studio.intercept = (_, passOn) => passOn();

  expect((await studio.ended(run)).attempts).toMatchObject([{
    status: "succeeded",
    output: "kept",
  }]);
  expect(studio.reported).toContainEqual(expect.stringContaining("Waiting for the daemon"));
});

Deno.test("a result whose answer was lost counts as done when it is sent again", async () => {
  await using studio = await createStudio();
  const gate = gated();
  const worker = await studio.work(gate.flow.sleep("rest", { ms: 1000 }));
  const handedIn = () => studio.sent.filter(({ body }) => body?.results).length;
  studio.intercept = ({ body }, passOn) =>
    body?.results && handedIn() === 1 ? passOn().then(cutOff) : passOn();
  const { runId } = await studio.start(gate.flow);

  gate.finish();
  await until(() => handedIn() === 2);
  await worker.stop();

  expect(gate.calls).toBe(1);
  expect((await studio.ray.runs.get(runId)).run.stepsUsed).toBe(1);
});

Deno.test("a result that meets a fault in the daemon is sent again", async () => {
  await using studio = await createStudio({ engineConfig: { leaseTtlMs: 150 } });
  const gate = gated();
  await studio.work(gate.flow);
  const faults = [
    answer(500, { error: "internal_error" }),
    answer(200, { leases: [], results: [{ status: 503, body: { error: "store_busy" } }] }),
  ];
  studio.intercept = ({ body }, passOn) => body?.results && faults.shift() || passOn();

  gate.finish("kept");

  expect((await studio.ended(await studio.start(gate.flow))).attempts).toMatchObject([{
    output: "kept",
  }]);
  expect(faults).toEqual([]);
});

Deno.test("an at_most_once handler does not run until started is acknowledged", async () => {
  await using studio = await createStudio();
  const gate = gated({ effect: "at_most_once" });
  const worker = await studio.work(gate.flow);
  let isAnswered = false;
  studio.intercept = ({ path }, passOn) =>
    path.endsWith("/started") && !isAnswered ? passOn().then(cutOff) : passOn();
  const { runId } = await studio.start(gate.flow);
  await until(() => studio.sentTo("/started").length > 1);

  await studio.ray.runs.cancel(runId);
  isAnswered = true;
  await worker.stop();

  expect(gate.calls).toBe(0);
});

Deno.test("stop hands in the step in hand and takes no other", async () => {
  await using studio = await createStudio();
  const gate = gated();
  const worker = await studio.work(gate.flow.step("next", () => {}));
  const serving = worker.serve();
  const { runId } = await studio.start(gate.flow);
  await until(() => gate.calls);

  const stopping = worker.stop();
  gate.finish();
  await Promise.all([stopping, serving]);

  const { attempts } = await studio.ray.runs.get(runId);
  expect(attempts[0].status).toBe("succeeded");
  expect(studio.sentTo("/claim").at(-1).body).toMatchObject({ max: 0, results: [{}] });
});

Deno.test("stop with a timeout aborts a handler that will not end", async () => {
  await using studio = await createStudio();
  let signal;
  const stuck = workflow({ id: "stuck" }).step("work", (ctx) => (signal = ctx.signal, never()));
  const worker = await studio.work(stuck);
  await studio.start(stuck);
  await until(() => signal);

  await worker.stop({ timeoutMs: 1 });

  expect(signal.aborted).toBe(true);
});

Deno.test("serve throws when the daemon refuses a definition, or later the key", async () => {
  await using studio = await createStudio();
  const serve = (flow) => new Worker(studio.ray).register(flow).serve();
  await expect(serve(workflow({ id: "Bad Id" }))).rejects.toMatchObject({ status: 400 });

  studio.intercept = ({ path }, passOn) =>
    path.endsWith("/claim") ? answer(401, { error: "unauthorized" }) : passOn();
  await expect(serve(gated().flow)).rejects.toMatchObject({ status: 401 });
});

Deno.test("a worker that is set up wrongly says so at once", async () => {
  await using studio = await createStudio();
  const { flow } = gated();
  expect(() => new Worker(studio.ray, { concurrency: 0 })).toThrow("concurrency");
  expect(() => new Worker(studio.ray, { waitMs: 60_001 })).toThrow("waitMs");
  expect(() => new Worker(studio.ray).register(flow, flow)).toThrow("registered twice");
  await expect(new Worker(studio.ray).serve()).rejects.toThrow("Register a workflow");
  const worker = await studio.work(flow);
  expect(() => worker.register(workflow({ id: "late" }))).toThrow("before the worker starts");
});

Deno.test("a worker that was stopped says so when it is started again", async () => {
  await using studio = await createStudio();
  const worker = await studio.work(gated().flow);
  await worker.stop();
  await expect(worker.start()).rejects.toThrow("has been stopped");
});
