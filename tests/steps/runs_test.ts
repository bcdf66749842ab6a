import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";

const child = (id, definition, more) => ({ id, kind: "subworkflow", definition, ...more });

Deno.test("a run from its start to its end", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("flow", {
    steps: [task("a"), task("b", { kind: "agent" })],
    output: "${steps.b.output}",
  });
  const run = await world.steps.start("flow", {
    input: { someKey: null },
    correlation: { user_id: "u" },
    extra: 1,
    version: null,
  });
  expect(run.first).toEqual({
    run_id: expect.stringMatching(/^run_/),
    form: "step",
    project: "default",
    definition_id: "flow",
    definition_version: 1,
    status: "running",
    cursor: { index: 0, construct: "task", step_key: "a" },
    input: { someKey: null },
    state: {},
    correlation: { user_id: "u", project: "default", run_id: run.id },
    trace_id: expect.stringMatching(/^[0-9a-f]{32}$/),
    steps_used: 0,
    cost_usd: 0,
    root_run_id: run.id,
    depth: 0,
    started_by: "owner",
    created_at: "2027-01-04T09:00:00.000Z",
    updated_at: "2027-01-04T09:00:00.000Z",
  });
  await (await world.steps.lease()).complete(null);
  const last = await world.steps.lease();
  await last.start();
  await last.heartbeat();
  await last.complete({ n: 2 });

  const detail = await run.detail();
  expect(detail.run).toMatchObject({
    status: "succeeded",
    output: { n: 2 },
    steps_used: 2,
    cursor: { index: 2, construct: "end" },
  });
  expect(detail.attempts.flatMap(Object.values)).not.toContain(null);
  expect(await run.kinds()).toBe(
    "run_started step_leased step_finished run_cursor step_leased step_started step_finished run_cursor run_ended",
  );
  expect((await run.journal()).map(({ seq }) => seq)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
  expect(await (await world.steps.begin([])).kinds()).toBe("run_started run_ended");
});

Deno.test("a start checks its input and pins its children", async () => {
  await using world = await createStepsWorld();
  const { define, post, start, lease } = world.steps;
  await define("flow", {
    steps: [task("a"), child("c", "kid")],
    input_schema: { type: "object", required: ["x"] },
  });
  expect((await post("/runs", { definition_id: "flow", input: { x: 1 } })).status).toBe(404);
  await define("kid", [task("old")]);
  for (const input of [undefined, {}]) {
    expect(await post("/runs", { definition_id: "flow", input })).toMatchObject({
      status: 400,
      body: { field: "input" },
    });
  }
  await start("flow", { input: { x: 1 } });
  await define("kid", [task("new")]);
  await (await lease()).complete();
  expect(await lease()).toMatchObject({ step_key: "old", input: { x: 1 } });
});

Deno.test("an idempotency key gives one run, however it is repeated", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("flow", [task("a")]);
  const runs = await Promise.all(
    [1, 2, 3].map((input) => world.steps.start("flow", { input, idempotency_key: "k" })),
  );
  await runs[0].cancel();
  await world.restart({ downMs: 400 * 86_400_000 });
  const again = await world.steps.start("absent", { idempotency_key: "k" });
  expect(new Set([...runs, again].map(({ id }) => id)).size).toBe(1);
  expect(again.first.status).toBe("cancelled");
  expect([...runs, again].filter(({ first }) => first.already_started)).toHaveLength(3);
  for (const _ of [1, 2]) await world.steps.start("flow", { idempotency_key: " " });
  expect((await world.steps.get("/runs")).body.runs.length).toBe(3);
});

Deno.test("a cancel ends the tree, and an ended run holds nothing", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("leaf", {
    steps: [task("a", { step_timeout_ms: 5000 })],
    limits: { run_timeout_ms: 9000 },
  });
  await world.steps.define("mid", [child("c", "leaf")]);
  const run = await world.steps.begin([child("c", "mid")]);
  const lease = await world.steps.lease();

  const cancelled = await run.cancel();
  expect(cancelled).toMatchObject({
    status: "cancelled",
    error: "run cancelled",
    cursor: { index: 0, construct: "end" },
  });
  expect((await world.steps.get("/runs?status=cancelled")).body.runs.length).toBe(3);
  expect(await world.steps.run(lease).detail())
    .toMatchObject({
      timers: [],
      waits: [],
      attempts: [{ status: "failed", error: { class: "cancelled" } }],
    });
  expect((await lease.heartbeat()).body.reason).toBe("run_terminal");
  world.clock.advance(1);
  expect(await run.cancel()).toEqual(cancelled);
});

Deno.test("the list pages by the last move, and filters", async () => {
  await using world = await createStepsWorld();
  const { define, start, get } = world.steps;
  await define("flow", [waitFor("w"), task("a")]);
  await define("other", []);
  const ids = [];
  for (const id of ["flow", "other", "flow", "flow", "other"]) {
    ids.unshift((await start(id)).id), world.clock.advance(1);
  }
  await world.steps.publish();
  ids.unshift(ids.pop());

  const listed = [];
  for (let cursor = ""; cursor !== undefined;) {
    const { runs, page } = (await get(`/runs?limit=2&cursor=${cursor}`)).body;
    listed.push(...runs.map(({ run_id }) => run_id));
    cursor = page.next_cursor;
  }
  expect(listed).toEqual(ids);
  const count = async (query) => (await get(`/runs?${query}`)).body.runs.length;
  expect([
    await count("status=running"),
    await count("definition_id=other"),
    await count("limit=0"),
  ]).toEqual([3, 2, 1]);
  for (const field of ["status", "cursor", "limit"]) {
    expect(await get(`/runs?${field}=nonsense`)).toMatchObject({
      status: 400,
      body: { error: "bad_parameter", field },
    });
  }
});

Deno.test("a child shares its parent's trace, and its end is its step's", async () => {
  await using world = await createStepsWorld();
  const { define, begin, lease } = world.steps;
  await define("kid", {
    steps: [task("a")],
    output: "${steps.a.output}",
    input_schema: { type: "number" },
  });
  const goOn = { on_error: "continue" };
  const run = await begin({
    steps: [
      child("good", "kid"),
      child("refused", "kid", { input: "x", ...goOn }),
      child("cut", "kid", goOn),
      child("bad", "kid"),
    ],
  }, 7);
  const first = await lease();
  await first.complete("made", { state: { own: true } });
  expect(await world.steps.run(first).read())
    .toMatchObject({
      parent_run_id: run.id,
      parent_step_key: "good",
      root_run_id: run.id,
      depth: 1,
      trace_id: run.first.trace_id,
    });
  await world.steps.run(await lease()).cancel();
  await (await lease()).fail("fatal");

  const { run: ended, attempts } = await run.detail();
  expect([ended.status, ended.error, ended.state, ended.steps_used, attempts])
    .toEqual(["failed", expect.stringMatching(/"bad".*boom/), {}, 1, []]);
  expect(
    (await run.journal()).filter(({ kind }) => kind === "step_failed").map(({ payload }) =>
      payload.class
    ),
  )
    .toEqual(["invalid_input", "cancelled", "fatal"]);
});

Deno.test("definitions that call each other stop at depth 8", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("pong", [child("c", "flow")]);
  const run = await world.steps.begin([child("c", "pong")]);
  expect(run.first).toMatchObject({ status: "failed", error: expect.stringContaining("depth 8") });
  expect((await world.steps.get("/runs")).body.runs.map(({ depth }) => depth).sort()).toEqual([
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
  ]);
});

Deno.test("one API starts, lists, watches, answers and cancels a state workflow", async () => {
  await using world = await createStepsWorld({}, {
    "paint/START.sh": `echo "<ask next='LAST'>$RAYMOND_INPUT?</ask>"`,
    "paint/LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  });
  const fields = { input: { wall: 1 }, idempotency_key: "once", correlation: { user_id: "u" } };
  const run = await world.steps.start("paint", fields);
  expect((await world.steps.start("paint", fields)).id).toBe(run.id);
  const ask = await world.run(run.id).nextAsk();
  expect(await world.steps.claim()).toEqual([]);
  expect(await run.detail()).toMatchObject({
    run: { status: "running", definition_id: "paint", correlation: { user_id: "u" } },
    attempts: [{ step_key: "main/START.sh[0]", status: "succeeded" }],
    waits: [{ event: ask.ask_id, prompt: '{"wall":1}?' }],
  });
  expect(await world.steps.publish({ event: ask.ask_id, key: "" })).toBe("parked");

  expect((await run.signal({ event: ask.ask_id, payload: "blue" })).body.outcome).toBe("delivered");
  const frames = await Array.fromAsync(
    await world.frames(`/v1/api${run.path}/events`, { accept: "text/event-stream" }),
  );
  expect(frames.map(({ event }) => event).filter((kind) => /^(run|step)_/.test(kind)).join(" "))
    .toBe(
      "run_started step_started step_finished run_waiting run_resumed step_started step_finished run_ended",
    );
  expect((await world.steps.get("/runs?definition_id=paint")).body.runs).toMatchObject([{
    status: "succeeded",
    output: "blue",
  }]);
  expect((await (await world.steps.start("paint")).cancel()).status).toBe("cancelled");

  const stepRun = await world.steps.begin([]);
  expect([(await world.get("/runs")).body.length, (await world.get(stepRun.path)).status]).toEqual([
    2,
    404,
  ]);
  await world.steps.define("paint", []);
  expect(await world.steps.post("/runs", { definition_id: "paint" }))
    .toMatchObject({
      status: 409,
      body: { message: expect.stringMatching(/state workflow .* step workflow/) },
    });
});
