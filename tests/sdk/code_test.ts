// Code workflows with a real worker and daemon. What every form promises is in tests/promises.

import { expect } from "expect";
import { DatabaseSync } from "node:sqlite";
import { RetryableError, workflow } from "../../sdk/mod.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createStudio, cutOff } from "./studio.ts";

const ONCE = { effect: "at_most_once" };
const GO = { event: "go", key: "k" };
const flowOf = (code) => workflow({ id: "flow" }, code);

const waiting = ({ ray }, { runId }, count = 1) =>
  until(async () => {
    const { waits } = await ray.runs.get(runId);
    return waits.length === count && waits;
  });
const outcome = async (studio, run) => (await studio.ended(run)).run;
const keysOf = ({ attempts }) => attempts.map(({ stepKey, status }) => `${stepKey} ${status}`);
const presentOf = async ({ world }, { runId }) =>
  (await world.get(`/v1/api/runs/${runId}/overview`)).body.run.present;
const untilAborted = ({ signal }) => new Promise((resolve) => signal.onabort = resolve);

Deno.test("a function maps, asks, calls children of each form, and is seen whole", async () => {
  await using studio = await createStudio({
    files: { "shout/START.sh": 'echo "<result>$RAYMOND_INPUT!</result>"' },
  });
  const ran = [];
  const twice = workflow({ id: "twice" }, (ctx, n) => ctx.step("double", () => n * 2));
  const plus = workflow({ id: "plus" }).step("add", (_, n) => n + 1).output("${steps.add.output}");
  const flow = flowOf(async (ctx, docs) => {
    const labels = await ctx.map("docs", docs, async (ctx, doc) => {
      const label = await ctx.step("classify", (step) => {
        ran.push(doc);
        step.setUsage({ model: "gpt-4o", outputTokens: 100_000 });
        return step.withSpan("model", () => doc === "odd" ? null : { at: new Date(0) });
      });
      const question = { question: doc, choices: ["yes"], schema: { maximum: 9 } };
      return label === null ? await ctx.ask("check", question) : label;
    });
    await ctx.sleep("nap", { at: new Date(0) });
    const children = [twice, plus, "shout"];
    const outputs = children.map((definition) => ctx.call("child", { definition, input: 4 }));
    return [labels, await Promise.all(outputs)];
  });
  await studio.work([flow, twice, plus]);
  const run = await studio.ray.runs.start({
    definitionId: "flow",
    input: ["plain", "odd"],
    correlation: { userId: "customer" },
  });
  const [{ event: askId }] = await waiting(studio, run);
  await studio.restart();
  const path = `/v1/api/runs/${run.runId}`;
  await studio.world.post(`${path}/asks/${encodeURIComponent(askId)}`, { choice: "yes", value: 7 });

  const detail = await studio.ended(run);
  expect(detail.run).toMatchObject({
    form: "code",
    costUsd: 2,
    output: [[{ at: "1970-01-01T00:00:00.000Z" }, { choice: "yes", value: 7 }], [8, 5, "4!"]],
  });
  expect(ran).toEqual(["plain", "odd"]);
  expect(keysOf(detail))
    .toEqual(
      ["docs[0]/classify", "docs[1]/classify", "docs[1]/check"].map((key) => `${key} succeeded`),
    );
  const { nodes } = (await studio.world.get(`${path}/graph`)).body;
  expect(nodes.map(({ name, kind, status }) => `${name} ${kind} ${status}`)).toEqual(
    ["docs foreach", "nap sleep", "child subworkflow", "end end"].map((node) =>
      `${node} succeeded`
    ),
  );
  const spans = await until(async () => {
    const { spans } = await studio.ray.traces.get(run.traceId);
    return spans.filter(({ name }) => name === "model").length === 2 && spans;
  });
  const nameOf = (id) => spans.find(({ spanId }) => spanId === id).name;
  expect(spans.filter(({ name }) => name === "model").map((one) => nameOf(one.parentSpanId)).sort())
    .toEqual(["docs[0]/classify", "docs[1]/classify"]);
  expect(spans.map(({ name }) => name)).toEqual(expect.arrayContaining(["nap", "child#3"]));
  expect(spans.map(({ name }) => name)).not.toContain("(function)");

  await studio.world.daemon.maintenance.erase("default", "customer");
  await expect(studio.ray.runs.get(run.runId)).rejects.toThrow("not found");
  expect(studio.world.daemon.store.results.ofRun.all(run)).toEqual([]);
});

Deno.test("a step costs one request, and a lost reply repeats nothing", async () => {
  await using studio = await createStudio();
  const ran = [];
  const flow = flowOf(async (ctx, options) => {
    for (const name of "abc") {
      await ctx.step(name, ({ attempt }) => {
        ran.push(name);
        if (options && attempt === 0) throw new RetryableError("again");
      }, options);
    }
  });
  await studio.work(flow);
  await outcome(studio, await studio.start(flow));
  expect(studio.sent.filter(({ body }) => body?.results)).toHaveLength(4);

  const seen = new Set();
  studio.intercept = async ({ body }, passOn) => {
    const reply = await passOn();
    const calls = JSON.stringify(body?.results?.[0].progress?.calls ?? []);
    if (!calls.includes('"b"') || seen.has(calls)) return reply;
    seen.add(calls);
    return cutOff();
  };
  const options = { ...ONCE, retry: { maxAttempts: 2, initialMs: 0 } };
  const detail = await studio.ended(await studio.start(flow, options));
  expect([ran.join(""), seen.size]).toEqual(["abcaabbcc", 4]);
  expect(keysOf(detail)).toEqual(
    [..."abc"].flatMap((key) => [`${key} failed`, `${key} succeeded`]),
  );
});

Deno.test("an event wins a race with a slow step, which finishes before the run does", async () => {
  await using studio = await createStudio();
  const [slow, raced] = [Promise.withResolvers(), Promise.withResolvers()];
  const flow = flowOf(async (ctx) => {
    ctx.ask("loser", { question: "?" });
    const winner = await Promise.race([ctx.step("slow", () => slow.promise), ctx.waitFor("e", GO)]);
    raced.resolve();
    return winner;
  });
  await studio.work(flow);
  const run = await studio.start(flow);
  await until(() => studio.sentTo("/history").length > 0);
  await studio.ray.events.publish({ ...GO, payload: "event" });
  await raced.promise;
  expect(keysOf(await studio.ray.runs.get(run.runId))).toContain("slow started");
  slow.resolve("step");
  expect(await studio.ended(run)).toMatchObject({ run: { output: "event" }, waits: [] });
});

Deno.test("a deploy may add and reorder calls, but not change a kind or rename a payment", async () => {
  await using studio = await createStudio();
  const ran = [];
  const step = (ctx, name, options) => ctx.step(name, () => (ran.push(name), name), options);
  let worker;
  async function deploy(code) {
    await worker?.stop();
    worker = await studio.work(flowOf(code));
  }
  await deploy(async (ctx) => {
    await step(ctx, "a"), await step(ctx, "gone"), await step(ctx, "pay", ONCE);
    // One force is for every turn of a step.
    await ctx.step("pay", () => {}, ONCE);
    await ctx.waitFor("gate", GO);
  });
  const run = await studio.start({ id: "flow" });
  await waiting(studio, run);
  const errorAfterRetry = async (options) => {
    await studio.ray.runs.retry(run.runId, options);
    return (await outcome(studio, run)).error;
  };

  await deploy((ctx) => ctx.sleep("a", { ms: 1 }));
  await studio.ray.events.publish(GO);
  expect((await outcome(studio, run)).error).toContain('"a" was a ctx.step in this run');
  await deploy(async (ctx) => [await step(ctx, "a"), await ctx.waitFor("gate", GO)].no.such);
  expect(await errorAfterRetry()).toMatch(/reading 'such'.*code_test\.ts:\d+/);
  await deploy(async (ctx) => {
    await ctx.waitFor("gate", GO);
    return [await step(ctx, "new"), await step(ctx, "a"), await step(ctx, "charge", ONCE)];
  });
  expect(await errorAfterRetry()).toContain('"charge" is at_most_once, and so was "pay"');
  expect(await errorAfterRetry()).toContain('and so was "pay"');
  expect(ran).toEqual(["a", "gone", "pay", "new"]);
  expect(await errorAfterRetry({ force: true })).toBeUndefined();
  expect(ran).toEqual(["a", "gone", "pay", "new", "charge"]);
});

Deno.test("renamed calls keep their results, through a deploy and its rollback", async () => {
  await using studio = await createStudio();
  const ran = [];
  let worker;
  async function deploy([map, pay, gate], renamed) {
    await worker?.stop();
    worker = await studio.work(workflow({ id: "flow", renamed }, async (ctx, order) => {
      await ctx.map(map, [0], async (ctx) => {
        for (const part of "12") await ctx.step(pay, () => ran.push(order + part), ONCE);
      });
      return await ctx.waitFor(gate, { event: "go", key: order });
    }));
  }
  const begin = async (order) => {
    const run = await studio.start({ id: "flow" }, order);
    return await waiting(studio, run), run;
  };
  const finish = async (run, key) => {
    await studio.ray.events.publish({ event: "go", key, payload: key });
    return await outcome(studio, run);
  };
  await deploy(["lines", "pay", "gate"]);
  const [a, b] = [await begin("a"), await begin("b")];
  await deploy(["items", "payout", "settled"], { lines: "items", pay: "payout", gate: "settled" });
  const c = await begin("c");
  expect((await finish(a, "a")).output).toBe("a");

  await deploy(["lines", "pay", "gate"]);
  expect((await finish(c, "c")).error).toContain('renamed: {"payout":"pay"}');
  await deploy(["lines", "pay", "gate"], { items: "lines", payout: "pay", settled: "gate" });
  await studio.ray.runs.retry(c.runId);
  expect([(await outcome(studio, c)).output, (await finish(b, "b")).output]).toEqual(["c", "b"]);
  expect(ran).toEqual(["a1", "a2", "b1", "b2", "c1", "c2"]);
});

Deno.test("a retry needs force once a catch has undone work, but not for a map's other items", async () => {
  await using studio = await createStudio();
  const failed = Promise.withResolvers();
  const flow = flowOf(async (ctx, undoes) => {
    const item = async (ctx, index) => {
      if (index === 0) return await ctx.step("bad", () => JSON.parse("{")).finally(failed.resolve);
      await ctx.step("slow", () => failed.promise);
      await ctx.step("after", () => {});
    };
    try {
      await ctx.map("all", [0, 1], item);
    } finally {
      if (undoes) await ctx.step("undo", () => {});
    }
  });
  await studio.work(flow);
  const plain = await studio.start(flow, false);
  expect(keysOf(await studio.ended(plain))).toContain("all[1]/after succeeded");
  await studio.ray.runs.retry(plain.runId);

  const undone = await studio.start(flow, true);
  await studio.ended(undone);
  expect((await presentOf(studio, undone)).command).toMatch(/--force$/);
  await expect(studio.ray.runs.retry(undone.runId)).rejects.toThrow("has cleaned up");
  await studio.ray.runs.retry(undone.runId, { force: true, output: 1 });
  expect((await outcome(studio, undone)).status).toBe("succeeded");
});

Deno.test("a retry after the function's own error needs force only if an undo ran", async () => {
  await using studio = await createStudio();
  const ran = [];
  let isMended = false;
  const book = async (ctx, undoes) => {
    await ctx.step("reserve", () => {});
    try {
      if (!isMended) throw new Error("a bug");
      await ctx.step("confirm", () => ran.push(undoes));
    } catch (error) {
      if (undoes) await ctx.step("release", () => {});
      throw error;
    }
  };
  const slowly = async (ctx) => {
    for (const name of "abcd") await ctx.step(name, () => {});
  };
  const flow = flowOf((ctx, where) =>
    where === "item"
      ? ctx.map("all", [book, slowly], (ctx, work) => work(ctx, where))
      : book(ctx, where)
  );
  await studio.work(flow);
  const [plain, ...undone] = await Promise.all(
    [false, "function", "item"].map(async (where) =>
      outcome(studio, await studio.start(flow, where))
    ),
  );
  isMended = true;
  await studio.ray.runs.retry(plain.runId);
  expect((await outcome(studio, plain)).status).toBe("succeeded");
  for (const run of undone) {
    await studio.ray.runs.retry(run.runId);
    expect((await outcome(studio, run)).error).toContain('release" ran just before');
    await expect(studio.ray.runs.retry(run.runId)).rejects.toThrow("has cleaned up");
  }
  expect(ran).toEqual([false]);
  await studio.ray.runs.retry(undone[0].runId, { force: true });
  expect((await outcome(studio, undone[0])).status).toBe("succeeded");
});

Deno.test("a cancel runs finally, waits for a worker to do so, and makes a retry need force", async () => {
  await using studio = await createStudio();
  const ran = [];
  const flow = flowOf(async (ctx, isSlow) => {
    await ctx.step("take", () => ran.push("take"));
    try {
      await (isSlow ? ctx.step("work", untilAborted).then(() => {}) : ctx.waitFor("gate", GO));
    } catch (error) {
      ran.push(error.name);
      throw error;
    } finally {
      await ctx.step("release", () => ran.push("release"));
    }
  });
  const worker = await studio.work(flow);
  const busy = await studio.start(flow, true);
  await until(async () => (await presentOf(studio, busy)).step_key === "work");
  await studio.ray.runs.cancel(busy.runId);
  const cleaned = { status: "cancelled", cleanup: { status: "succeeded" } };
  expect(await outcome(studio, busy)).toMatchObject(cleaned);
  expect(ran.splice(0)).toEqual(["take", "CancelledError", "release"]);

  const [run, forced] = [await studio.start(flow), await studio.start(flow)];
  await Promise.all([waiting(studio, run), waiting(studio, forced)]);
  await worker.stop();
  expect((await studio.ray.runs.cancel(forced.runId, { force: true })).status).toBe("cancelled");
  await studio.ray.runs.cancel(run.runId);
  expect((await presentOf(studio, run)).sentence).toContain("Waiting for a worker to clean up");
  await studio.work(flow);
  expect(await outcome(studio, run)).toMatchObject(cleaned);
  expect((await presentOf(studio, run)).command).toMatch(/--force$/);

  await expect(studio.ray.runs.retry(run.runId)).rejects.toThrow("has cleaned up");
  await studio.ray.runs.retry(run.runId, { force: true });
  await studio.ray.events.publish(GO);
  expect((await outcome(studio, run)).status).toBe("succeeded");
  expect(ran).toEqual(["take", "take", "CancelledError", "release", "release"]);
});

Deno.test("a retry takes up the failure that ended the run, and not one that was caught", async () => {
  await using studio = await createStudio();
  const ran = [];
  let isMended = false;
  const risky = (ctx, name) =>
    ctx.step(name, ({ stepKey }) => {
      ran.push(stepKey);
      if (!isMended) throw new Error("boom");
    });
  const child = workflow({ id: "child" }, (ctx) => risky(ctx, "inner"));
  const flow = flowOf(async (ctx) => {
    const caught = await risky(ctx, "optional").catch(({ name }) => name);
    await ctx.map(
      "all",
      [0, 1],
      (ctx, index) => index ? risky(ctx, "own") : ctx.call("sub", { definition: child }),
    );
    return caught;
  });
  await studio.work([flow, child]);
  const run = await studio.start(flow);
  expect((await outcome(studio, run)).error).toContain("boom");
  isMended = true;
  await studio.ray.runs.retry(run.runId);
  expect((await outcome(studio, run)).output).toBe("StepFailedError");
  expect(ran.sort()).toEqual(["all[1]/own", "all[1]/own", "inner", "inner", "optional"]);
});

sqliteTest("bad input stops the run, names the step and cannot be caught", async () => {
  await using studio = await createStudio();
  const cycle = {};
  cycle.self = cycle;
  const CASES = {
    'step "big": a value is not JSON': (ctx) => ctx.step("big", () => cycle),
    'step "outer" calls the workflow\'s context for "inner"': (ctx) =>
      ctx.step("outer", async () => (await null, ctx.sleep("inner", { ms: 1 }))),
    'step "typo": efect: is an unknown field': (ctx) =>
      ctx.step("typo", () => Deno.exit(1), { efect: "at_most_once" }),
    'step "nap": at: must be an RFC 3339 time': (ctx) => ctx.sleep("nap", { at: "soon" }),
    'step "sub": definition "none" not found': (ctx) => ctx.call("sub", { definition: "none" }),
    'step "more": the run\'s history has reached 1000000 entries': async (ctx) => {
      await ctx.step("first", () => {});
      const { store } = studio.world.daemon;
      using db = new DatabaseSync(store.location);
      db.prepare("UPDATE results SET revision = 1000000 WHERE run_id = ?").run(ctx.runId);
      await ctx.sleep("more", { ms: 1 });
    },
  };
  const flow = flowOf((ctx, name) => CASES[name](ctx).catch(() => "caught"));
  await studio.work(flow);
  for (const message of Object.keys(CASES)) {
    const { error } = await outcome(studio, await studio.start(flow, message));
    expect(error).toContain(message);
  }
});

Deno.test("a long run is not sent its history again, unless its worker is new", async () => {
  await using studio = await createStudio();
  let starts = 0;
  const flow = flowOf(async (ctx, rounds) => {
    starts++;
    for (let round = 0; round < rounds; round++) {
      await ctx.map("all", Array(20), (ctx) => ctx.step("s", () => "x".repeat(500)));
      await ctx.waitFor("gate", GO);
    }
  });
  const worker = await studio.work(flow);
  let results = 0;
  studio.intercept = async ({ path }, passOn) => {
    const reply = await passOn();
    if (path.includes("/steps/")) results += reply.text.match(/x{500}/g)?.length ?? 0;
    return reply;
  };
  const long = await studio.start(flow, 4);
  for (let round = 0; round < 4; round++) {
    await waiting(studio, long);
    await studio.ray.events.publish(GO);
  }
  await outcome(studio, long);
  expect([starts, results]).toEqual([1, 80]);

  const run = await studio.start(flow, 1);
  await waiting(studio, run);
  await worker.stop();
  await studio.work(flow);
  await studio.ray.events.publish(GO);
  expect([(await outcome(studio, run)).stepsUsed, starts]).toEqual([20, 3]);
});

Deno.test("steps wait for a shared limit off the worker, and a stopping worker hands its run on", async () => {
  const limits = [{ name: "gpu", steps: 1 }];
  await using studio = await createStudio({ engineConfig: { limits } });
  const gates = [];
  const flow = flowOf(async (ctx) => {
    await ctx.step("gpu", () => new Promise((resolve) => gates.push(resolve)), { limit: "gpu" });
    await ctx.step("after", () => {});
  });
  const worker = await studio.work(flow, { concurrency: 2, workerId: "old" });
  const runs = [];
  for (const _ of [1, 2, 3]) runs.push(await studio.start(flow));
  // Two slots could not have brought the third run this far, had the second kept its own.
  await until(async () => keysOf(await studio.ray.runs.get(runs[2].runId))[0] === "gpu pending");
  expect(gates).toHaveLength(1);

  const stopped = worker.stop();
  gates[0]();
  await stopped;
  await studio.work(flow, { workerId: "new" });
  for (const index of [1, 2]) (await until(() => gates[index]))();
  const details = await Promise.all(runs.map((run) => studio.ended(run)));
  expect(details.map(keysOf)).toEqual(Array(3).fill(["gpu succeeded", "after succeeded"]));
  expect(details[0].attempts.map(({ leaseOwner }) => leaseOwner)).toEqual(["old", "new"]);
});

Deno.test("a run moves to another version of its own form, and is a step workflow's child", async () => {
  await using studio = await createStudio();
  const versionOf = (version) =>
    workflow({ id: "flow", version }, async (ctx) => (await ctx.waitFor("gate", GO), version));
  const parent = workflow({ id: "parent" }).subworkflow("sub", { definition: versionOf(1) })
    .output("${steps.sub.output}");
  const asSteps = workflow({ id: "flow", version: 3 }).step("a", () => {});
  await studio.work([versionOf(1), versionOf(2), asSteps, parent]);
  const root = await studio.start(parent);
  const { runs: [child] } = await studio.ray.runs.list({ definitionId: "flow" });
  await waiting(studio, child);
  await expect(studio.ray.runs.move(child.runId)).rejects.toThrow("is a step workflow");
  await studio.ray.runs.move(child.runId, { version: 2 });
  await studio.ray.events.publish(GO);
  expect((await outcome(studio, root)).output).toBe(2);
});

Deno.test("a step that is late when its function leaves has timed out, and was not lost", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin({ form: "code" });
  const { lease_id: leaseId } = await world.steps.lease();
  const progress = (body) => world.steps.post(`/steps/${leaseId}/progress`, body);
  const call = { kind: "step", step_key: "a", attempt: 0, step_timeout_ms: 5000 };
  await progress({ revision: 0, calls: [call] });
  // The timer is late, as it may be in a busy daemon.
  const { store, runtime } = world.daemon;
  const timer = { runId: run.id, stepKey: "a", kind: "step_timeout" };
  await runtime.engine.command(({ nowMs }) =>
    store.timers.set.run({ ...timer, dueMs: nowMs + 6000 })
  );
  world.clock.advance(5000);
  await progress({ revision: 1, calls: [], leave: "waiting" });
  expect(await run.attempts()).toEqual(["a#0 started"]);
  world.clock.advance(1000);
  await run.hasAttempt("a#0 timed_out");
});
