import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";

const DAY = 86_400_000;
const waiting = (more) => ({ steps: [waitFor("w", more)], output: "${steps.w}" });

Deno.test("an event goes to one run, the one that expires first", async () => {
  await using world = await createStepsWorld();
  const late = await world.steps.begin(waiting({ key: "${input}" }), 42);
  const soon = await world.steps.begin(waiting({ key: "42", timeout_ms: 500 }));
  expect(await late.detail()).toMatchObject({
    attempts: [],
    waits: [{ step_key: "w", event: "go", key: "42" }],
    timers: [{ kind: "wait_timeout" }],
  });
  expect(await world.steps.publish({ key: "42", project: "elsewhere" })).toBe("parked");
  expect(
    (await world.steps.post("/events", { event: "go", key: "42", event_id: "a\0b" })).body.field,
  ).toBe("event_id");
  expect((await world.steps.post("/events", { event: " ", key: "42" })).body.field).toBe("event");

  expect(await world.steps.publish({ key: "42", payload: { by: "ops" } })).toBe("delivered");
  expect(await soon.detail()).toMatchObject({
    run: { status: "succeeded" },
    attempts: [{ kind: "wait", attempt: 0, output: { by: "ops" } }],
  });
  expect((await late.read()).status).toBe("running");
});

Deno.test("parked events are taken oldest first and once, and go after a day", async () => {
  await using world = await createStepsWorld();
  for (const payload of [1, 2, 3]) await world.steps.publish({ payload });
  expect((await world.steps.begin(waiting({ accept_parked: false, timeout_ms: 1 }))).first.status)
    .toBe("running");
  const taker = await world.steps.begin(waiting());
  expect([taker.first.output.output, await taker.kinds()]).toEqual([
    1,
    "run_started run_waiting run_resumed run_cursor run_ended",
  ]);
  expect((await world.steps.begin(waiting())).first.output.output).toBe(2);

  await world.restart({ downMs: DAY });
  expect((await world.steps.begin(waiting())).first.status).toBe("running");
  await until(() => world.daemon.runtime.engine.store.events.nextExpiry.one().atMs === undefined);
});

Deno.test("a repeat is a duplicate, and parks no spare", async () => {
  await using world = await createStepsWorld();
  const { begin, publish } = world.steps;
  await begin(waiting());
  expect([await publish({ event_id: "hook" }), await publish({ event_id: "hook" })]).toEqual([
    "delivered",
    "duplicate",
  ]);
  const next = await begin(waiting({ timeout_ms: 2 * DAY }));
  expect(await publish({ event_id: "hook" })).toBe("duplicate");
  world.clock.advance(DAY);
  expect(await publish({ event_id: "hook" })).toBe("delivered");
  expect((await next.read()).status).toBe("succeeded");

  await begin(waiting());
  expect([await publish({ payload: { a: 1, b: 2 } }), await publish({ payload: { b: 2, a: 1 } })])
    .toEqual(["delivered", "duplicate"]);
  expect((await begin(waiting())).first.status).toBe("running");
  expect(await publish({ payload: { a: 1, b: 2 } })).toBe("delivered");
});

Deno.test("a signal reaches only its run, and never parks", async () => {
  await using world = await createStepsWorld();
  const [other, run] = [await world.steps.begin(waiting()), await world.steps.begin(waiting())];
  expect((await run.signal({ event: "stop" })).status).toBe(404);
  expect((await run.signal({ event: "go", payload: 1, event_id: "s" })).body).toEqual({
    outcome: "delivered",
    event_id: "s",
  });
  expect((await run.signal({ event: "go", event_id: "s" })).body.outcome).toBe("duplicate");
  expect((await run.signal({ event: "go", event_id: "t" })).status).toBe(404);
  expect([(await other.read()).status, (await world.steps.begin(waiting())).first.status]).toEqual([
    "running",
    "running",
  ]);
});

Deno.test("a wait that has expired or was cancelled takes no event", async () => {
  await using world = await createStepsWorld();
  const runs = [];
  for (const more of [{}, { on_error: "continue" }, { on_timeout: "continue" }]) {
    runs.push(await world.steps.begin(waiting(more)));
  }
  await (await world.steps.begin([waitFor("w", { timeout_ms: DAY }), task("a")])).cancel();
  world.clock.slip(60_000);
  expect(await world.steps.publish()).toBe("parked");
  world.clock.advance(0);
  const ended = await Promise.all(runs.map((run) => run.ended()));
  expect(ended.map(({ status, output }) => `${status} ${output?.status} ${output?.output}`))
    .toEqual([
      "failed undefined undefined",
      "succeeded timed_out undefined",
      "succeeded timed_out undefined",
    ]);
  expect(await runs[0].kinds()).toContain("step_failed");
});
