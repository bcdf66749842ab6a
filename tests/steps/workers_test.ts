import { expect } from "expect";
import { sha256 } from "../../core/base/ids.ts";
import { openStore } from "../../core/store/store.ts";
import { createStepsWorld, task, TTL } from "../support/steps.ts";
import { until } from "../support/until.ts";

const ONCE = { effect: "at_most_once" };
const reasonOf = async (call) => (await call).body.reason;

/** Starts a claim that waits, and resolves once the daemon is holding it. */
async function openClaim(world, init) {
  const body = JSON.stringify({ worker_id: "w", max: 1, wait_ms: 60_000 });
  const reply = world.send("/v1/api/steps/claim", { method: "POST", body, ...init }).then((
    response,
  ) => response.json());
  await until(() => !world.daemon.runtime.engine.waitingClaims.isEmpty);
  return { reply };
}

Deno.test("register, and claim the oldest run's steps, each once", async () => {
  await using world = await createStepsWorld();
  const { post, start, claim } = world.steps;
  const definitions = ["zed", "abe"].map((id) => ({
    id,
    body: { steps: [task("a", { step_timeout_ms: 900 })] },
  }));
  expect((await post("/workers/register", { worker_id: "w", definitions })).body)
    .toMatchObject({
      registered: [{ id: "zed", version: 1, assigned: true }, { id: "abe" }],
      lease_ttl_ms: TTL,
      heartbeat_ms: 10_000,
    });
  for (
    const [field, value] of [["worker_id", " "], ["max", 0], ["max", 101], ["wait_ms", 60_001]]
  ) {
    expect(await post("/steps/claim", { worker_id: "w", max: 1, wait_ms: 0, [field]: value }))
      .toMatchObject({ status: 400, body: { field } });
  }
  const runs = [
    await start("zed", { input: 1 }),
    await start("abe"),
    await start("zed"),
    await start("abe"),
  ];
  expect((await claim({ run_id: runs[3].id })).map(({ run_id }) => run_id)).toEqual([runs[3].id]);
  expect(await claim({ max: 1 })).toMatchObject([{
    lease_id: expect.stringMatching(/^lse_/),
    run_id: runs[0].id,
    attempt: 0,
    input: 1,
    prior: {},
    deadline_ms: 900,
    idempotency_key: sha256(`${runs[0].id}:a`),
    span_id: expect.stringMatching(/^[0-9a-f]{16}$/),
  }]);
  const racing = (await Promise.all([claim(), claim(), claim()])).flat();
  expect(racing.map(({ run_id }) => run_id)).toEqual([runs[1].id, runs[2].id]);
  expect((await post("/steps/lse_1_guess/heartbeat")).status).toBe(404);
});

Deno.test("a claim that names definitions is offered only those", async () => {
  await using world = await createStepsWorld();
  for (const [id, step] of [["ours", "one"], ["theirs", "other"], ["ours", "two"]]) {
    await world.steps.define(id, [task(step)]);
    await world.steps.start(id);
  }
  const offered = async (...definitions) =>
    (await world.steps.claim({ definitions })).map(({ step_key }) => step_key);
  expect([
    await offered(),
    await offered({ id: "ours", version: 2 }),
    await offered({ id: "ours" }),
  ]).toEqual([[], ["two"], ["one"]]);
});

Deno.test("a claim waits for work, its time, a hang-up or shutdown", async () => {
  await using world = await createStepsWorld();
  const gone = new AbortController();
  const abandoned = await openClaim(world, { signal: gone.signal });
  gone.abort();
  await abandoned.reply.catch(() => {});
  await until(() => world.daemon.runtime.engine.waitingClaims.isEmpty);

  const timed = await openClaim(world);
  world.clock.advance(24_000);
  expect(await timed.reply).toEqual({ leases: [] });

  const woken = await openClaim(world);
  await world.steps.begin([task("a")]);
  expect((await woken.reply).leases.length).toBe(1);

  const stopped = await openClaim(world);
  world.daemon.shutdown.cancel();
  expect(await stopped.reply).toEqual({ leases: [] });
});

Deno.test("empty claims and heartbeats wake no claim and no stream", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a"), task("b")]);
  const lease = await world.steps.lease();
  let wakes = 0;
  const { topics, waitingClaims } = world.daemon.runtime.engine;
  topics.listen(`journal:${run.id}`, () => wakes++);
  waitingClaims.add({ project: "default" }, () => wakes++);
  await Promise.all([lease.heartbeat(), world.steps.claim()]);
  expect(wakes).toBe(0);
  await lease.complete();
  expect(wakes).toBe(2);
});

Deno.test("a step completes once, and each conflict has its reason", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([
    task("a", ONCE),
    task("b", { retry: { max_attempts: 2, initial_ms: 0 } }),
  ]);
  const a = await world.steps.lease();
  expect(await a.complete()).toMatchObject({
    status: 409,
    body: {
      error: "conflict",
      reason: "not_started",
      attempt: 0,
      attempt_status: "leased",
      run_status: "running",
    },
  });
  await a.start();
  world.clock.advance(5000);
  expect((await a.start()).body).toEqual({
    expires_at: "2027-01-04T09:00:35.000Z",
    reclaimed: false,
  });
  expect((await a.complete(1, { state: [1] })).body.field).toBe("state");
  const usage = { model: "gpt-4o", input_tokens: 1000, output_tokens: 100 };
  const state = JSON.parse('{"kept":1,"over":{"a":1},"__proto__":{"x":1}}');
  expect((await a.complete("first", { state, usage })).body).toEqual({
    run_status: "running",
    next: "claim",
  });
  expect([await reasonOf(a.complete("second", { usage })), await reasonOf(a.heartbeat())]).toEqual([
    "already_applied",
    "already_applied",
  ]);

  const b = await world.steps.lease();
  expect(b.prior.a.output).toBe("first");
  await b.fail("retryable", {}, usage);
  const retry = await world.steps.lease();
  expect(await reasonOf(b.complete())).toBe("fenced");
  expect((await retry.complete(2, { state: { over: { b: 2 } } })).body).toEqual({
    run_status: "succeeded",
    next: "idle",
  });
  expect(await reasonOf(retry.complete())).toBe("run_terminal");

  const detail = await run.detail();
  expect(JSON.stringify(detail.run.state)).toBe('{"kept":1,"over":{"b":2},"__proto__":{"x":1}}');
  expect([detail.run.cost_usd, detail.run.steps_used, detail.timers]).toEqual([0.007, 2, []]);
  expect((await run.kinds()).match(/step_started/g).length).toBe(1);
});

Deno.test("retries back off, and a worker may ask for longer", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([
    task("a", { retry: { max_attempts: 5, initial_ms: 100, max_ms: 300 } }),
  ]);
  let lease = await world.steps.lease();
  for (
    const [bad, field] of [[{ retry_after_ms: 315360000001 }, "retry_after_ms"], [
      { class: "odd" },
      "class",
    ], [{ message: " " }, "message"]]
  ) {
    expect(await lease.fail("retryable", bad)).toMatchObject({
      status: 400,
      body: { field: `error.${field}` },
    });
  }
  for (
    const [left, askedMs, delayMs] of [[4, 50, 100], [3, 0, 200], [2, 0, 300], [1, 7000, 7000]]
  ) {
    expect((await lease.fail("retryable", { retry_after_ms: askedMs })).body).toEqual({
      run_status: "running",
      next: "idle",
      attempts_left: left,
    });
    expect(
      (await run.detail()).timers.map(({ due_at }) => Date.parse(due_at) - world.clock.nowMs()),
    ).toEqual([delayMs]);
    world.clock.advance(delayMs);
    lease = await world.steps.lease();
  }
  expect((await lease.fail()).body).toMatchObject({ run_status: "failed", attempts_left: 0 });
});

Deno.test("an unservable step comes back uncounted, however often", async () => {
  await using world = await createStepsWorld({ engineConfig: { maxStepRepeats: 3 } });
  const run = await world.steps.begin([task("a", { on_error: "continue" })]);
  for (const attempt of [0, 1, 2]) {
    const lease = await world.steps.lease();
    expect([lease.attempt, (await lease.fail("unservable")).body.attempts_left]).toEqual([
      attempt,
      1,
    ]);
    world.clock.advance(TTL - 1);
    expect(await world.steps.claim()).toEqual([]);
    world.clock.advance(1);
  }
  await (await world.steps.lease()).complete();
  expect((await run.read()).status).toBe("succeeded");
});

Deno.test("a lapsed lease can be reclaimed, also after downtime, and else is requeued", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const lease = await world.steps.lease();
  await lease.start();
  await world.restart({ downMs: 100 * TTL });
  await run.hasAttempt("a#0 orphaned");
  world.clock.advance(TTL - 1);
  expect(await world.steps.claim()).toEqual([]);
  expect((await lease.heartbeat()).body.reclaimed).toBe(true);
  expect(await run.attempts()).toEqual(["a#0 started"]);

  world.clock.advance(TTL);
  await run.hasAttempt("a#0 orphaned");
  world.clock.advance(TTL);
  const next = await world.steps.lease();
  expect(await reasonOf(lease.heartbeat())).toBe("fenced");
  world.clock.advance(TTL);
  await run.hasAttempt("a#1 orphaned");
  expect((await next.complete()).body.run_status).toBe("succeeded");
});

Deno.test("an at_most_once step that had started and went silent fails its run", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([
    task("a", { ...ONCE, on_error: "continue", retry: { max_attempts: 9 } }),
  ]);
  for (const attempt of [0, 1]) {
    const lease = await world.steps.lease({ start: true });
    if (attempt === 1) await lease.start();
    world.clock.advance(TTL);
    await run.hasAttempt(`a#${attempt} orphaned`);
    world.clock.advance(TTL);
  }
  expect((await run.ended()).error).toContain("outcome is unknown");
  expect(await run.attempts()).toEqual(["a#0 failed", "a#1 failed"]);
});

Deno.test("a claim hands in results, each on its own, and takes the steps that they free", async () => {
  await using world = await createStepsWorld();
  await world.steps.begin([task("a"), task("b")]);
  const { lease_id } = await world.steps.lease();
  const results = [{ lease_id, complete: { state: 1 } }, { lease_id: "lse_9_x", complete: {} }, {
    lease_id,
    complete: { output: 1 },
  }];
  const { body } = await world.steps.post("/steps/claim", {
    worker_id: "w",
    max: 1,
    wait_ms: 0,
    start: true,
    results,
  });
  expect(body.results.map(({ status }) => status)).toEqual([400, 404, 200]);
  expect(body.leases).toMatchObject([{
    step_key: "b",
    started: true,
    prior: { a: { output: 1 } },
  }]);
});

Deno.test("what a step of a cancelled run spent counts, once, though its report is refused", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const { lease_id: leaseId } = await world.steps.lease();
  await run.cancel();
  const usage = { model: "claude-sonnet-4-5", input_tokens: 1000 };
  for (let report = 0; report < 2; report++) {
    expect((await world.steps.post(`/steps/${leaseId}/complete`, { usage })).status).toBe(409);
    expect((await run.read()).cost_usd).toBe(0.003);
  }
});

Deno.test("a waiting claim is granted in the commit that starts the run", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const { store, waitingClaims } = world.daemon.runtime.engine;
  await steps.define("flow", [task("a")]);
  const waiting = steps.claim({ wait_ms: 20_000 });
  await until(() => !waitingClaims.isEmpty);
  using outsider = openStore(store.location, { readOnly: true });
  const committedAtGrant = [];
  const grant = store.leases.grant.run;
  store.leases.grant.run = (attempt, lease) => {
    committedAtGrant.push(outsider.attempts.byId.get(attempt));
    grant(attempt, lease);
  };

  const run = await steps.start("flow");
  expect(await waiting).toMatchObject([{ run_id: run.id }]);
  expect(committedAtGrant).toEqual([undefined]);
});

Deno.test("a refused result undoes none of its neighbours, and they are timed once", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const { lease_id } = await world.steps.lease();
  const results = [lease_id, "lse_9_unknown"].map((lease_id) => ({ lease_id, complete: {} }));
  const claim = { worker_id: "w", max: 0, wait_ms: 0, results };

  const { body } = await world.steps.post("/steps/claim", claim);
  expect(body.results.map(({ status }) => status)).toEqual([200, 404]);
  expect((await run.read()).status).toBe("succeeded");
  expect((await world.get("/metrics")).body).toContain("ray_step_duration_seconds_count 1\n");
});
