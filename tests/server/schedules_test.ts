import { expect } from "expect";
import { keyOf, nextDueMs } from "../../core/base/schedule.ts";
import { createStepsWorld, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";

const HOUR = 3_600_000;
const hourly = (workflow, more) => ({ workflow, cron: "0 * * * *", timezone: "UTC", ...more });
const FLOW = { "quick/START.sh": 'echo "<result>$RAYMOND_INPUT</result>"' };

/** How many runs each schedule's workflow has, once every due time has been dealt with. */
async function countsOf(world, ...workflows) {
  const { store } = world.daemon.runtime.engine;
  await until(() =>
    world.daemon.schedules.map(keyOf).every((key) =>
      store.timers.systemTimer.one({ kind: "schedule", stepKey: key }).dueMs >
        world.clock.nowMs() &&
      !store.schedules.byKey.one({ key }).owedMs
    )
  );
  return await Promise.all(
    workflows.map(async (id) =>
      (await world.steps.get(`/runs?definition_id=${id}`)).body.runs.length
    ),
  );
}

Deno.test("a schedule starts one run per due time, and skips while the last still runs", async () => {
  const schedules = [
    hourly("quick", { input: "hi" }),
    hourly("skips"),
    hourly("overlaps", { overlap: "allow" }),
    hourly("absent"),
  ];
  await using world = await createStepsWorld({ schedules }, FLOW);
  for (const id of ["skips", "overlaps"]) {
    await world.steps.define(id, [waitFor("w", { timeout_ms: 99 * HOUR })]);
  }
  world.clock.advance(HOUR);
  expect(await countsOf(world, "quick", "skips", "overlaps")).toEqual([1, 1, 1]);
  const [first] = (await world.steps.get("/schedules")).body;
  expect(first).toMatchObject({
    workflow: "quick",
    last_at: "2027-01-04T10:00:00.000Z",
    next_at: "2027-01-04T11:00:00.000Z",
  });
  expect((await world.run(first.last_run_id).ended()).result).toBe("hi");
  const [started] = await world.steps.run({ run_id: first.last_run_id }).journal();
  expect(started.payload.by).toBe("schedule:quick");
  expect((await world.steps.get("/audit?action=start_run")).body).toContainEqual(
    expect.objectContaining({ by: "schedule:quick", resource: first.last_run_id }),
  );

  // The clock is set back over the due time, and passes it again.
  world.clock.slip(-HOUR / 2);
  await world.restart();
  world.clock.advance(HOUR);
  expect(await countsOf(world, "quick")).toEqual([1]);
  world.clock.advance(HOUR / 2);
  expect(await countsOf(world, "quick", "skips", "overlaps")).toEqual([2, 1, 2]);
  expect(world.logged.map(({ event }) => event)).toEqual(
    expect.arrayContaining(["schedule_skipped", "schedule_failed"]),
  );
  const due_at = "2027-01-04T11:00:00.000Z";
  expect((await world.steps.get("/schedules")).body.map((one) => one.last_tick)).toEqual([
    { due_at, outcome: "started", count: 2 },
    { due_at, outcome: "skipped", count: 1 },
    { due_at, outcome: "started", count: 2 },
    { due_at, outcome: "failed", count: 2, error: expect.stringContaining('"absent"') },
  ]);
});

Deno.test("what was missed is dropped, or with catch_up made up by one run", async () => {
  await using world = await createStepsWorld({
    schedules: [hourly("drops"), hourly("catches", { catch_up: true })],
  });
  for (const id of ["drops", "catches"]) await world.steps.define(id, []);
  await world.restart({ downMs: 5.5 * HOUR });
  expect(await countsOf(world, "drops", "catches")).toEqual([0, 1]);
  expect((await world.steps.get("/schedules")).body.map((one) => one.last_tick.outcome))
    .toEqual(["missed", "started"]);
});

Deno.test("a crash on either side of a start gives that due time one run", async () => {
  const schedule = hourly("quick", { overlap: "allow" });
  await using world = await createStepsWorld({ schedules: [schedule] }, FLOW);
  for (const _ of ["before the start", "after it"]) {
    await world.daemon.runtime.engine.command((tx) =>
      tx.store.schedules.save.run({ key: keyOf(schedule), owedMs: 1000 })
    );
    await world.restart();
    expect(await countsOf(world, "quick")).toEqual([1]);
  }
});

Deno.test("a time that falls due during a slow start gets its own run", async () => {
  const schedule = hourly("quick", { overlap: "allow" });
  await using world = await createStepsWorld({ schedules: [schedule] }, FLOW);
  const { engine } = world.daemon.runtime;
  // The next hour comes while the first run is being committed.
  const passAnHour = ({ kind }) => {
    if (kind !== "run_started") return;
    engine.afterCommit.delete(passAnHour);
    world.clock.advance(HOUR);
  };
  engine.afterCommit.add(passAnHour);
  world.clock.advance(HOUR);
  await until(() => engine.store.schedules.byKey.one({ key: keyOf(schedule) }).lastMs);
  expect(await countsOf(world, "quick")).toEqual([2]);
});

Deno.test("a daily time comes once on the days that clocks change", () => {
  const dues = (cron, from) => {
    const times = [Date.parse(from)];
    while (times.length < 4) {
      times.push(nextDueMs({ cron, timezone: "America/New_York" }, times.at(-1)));
    }
    return times.slice(1).map((atMs) => new Date(atMs).toISOString().slice(5, 16));
  };
  expect(dues("30 1 * * *", "2027-11-06T00:00Z")).toEqual([
    "11-06T05:30",
    "11-07T05:30",
    "11-08T06:30",
  ]);
  expect(dues("30 2 * * *", "2027-03-13T00:00Z")).toEqual([
    "03-13T07:30",
    "03-14T07:00",
    "03-15T06:30",
  ]);
});

for (const when of ["while the daemon runs", "while it is down"]) {
  Deno.test(`a schedule goes on when a clock that was a day ahead is put right ${when}`, async () => {
    await using world = await createStepsWorld({ schedules: [hourly("quick")] });
    await world.steps.define("quick", []);
    const { timers } = world.daemon.runtime.engine.store;
    await until(() =>
      timers.systemTimer.get({ kind: "upkeep", stepKey: "" }).dueMs > world.clock.nowMs()
    );
    const listed = async () => (await world.steps.get("/schedules")).body[0];
    const passAnHour = async (at) => {
      await until(async () => (await listed()).next_at === `2027-01-${at}:00:00.000Z`);
      world.clock.advance(HOUR);
      await until(async () => (await listed()).last_at === `2027-01-${at}:00:00.000Z`);
    };
    world.clock.advance(24 * HOUR);
    await passAnHour("05T10");

    if (when === "while it is down") await world.restart({ downMs: -24 * HOUR });
    else world.clock.setBack(24 * HOUR);
    await passAnHour("04T11");
    expect(await countsOf(world, "quick")).toEqual([2]);
    const sweepDueMs =
      world.daemon.runtime.engine.store.timers.systemTimer.get({ kind: "upkeep", stepKey: "" })
        .dueMs;
    expect(sweepDueMs).toBeLessThanOrEqual(world.clock.nowMs() + HOUR);

    // The time that the wrong clock had passed comes for real.
    world.clock.advance(22 * HOUR);
    await until(async () => (await listed()).next_at === "2027-01-05T10:00:00.000Z");
    const [before] = await countsOf(world, "quick");
    await passAnHour("05T10");
    expect(await countsOf(world, "quick")).toEqual([before + 1]);
  });
}
