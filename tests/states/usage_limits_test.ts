import { expect } from "expect";
import { createWorld } from "../support/world.ts";

const DONE = "<result>done</result>";
const HOUR_MS = 3_600_000;
const using = (model) => `---\nmodel: ${model}\n---\nWork`;

/** Every turn meets the limit while `account.isLimited`. */
async function limitedWorld(limit, files = {}) {
  const account = { isLimited: true };
  const world = await createWorld({ "flow/START.md": "Work", ...files }, {
    model: () =>
      account.isLimited
        ? { kind: "usage_limit", message: "limit", ...limit(world.clock.nowMs()) }
        : DONE,
  });
  return Object.assign(world, { account });
}
const forSixDays = (nowMs) => ({ resetsAtMs: nowMs + 144 * HOUR_MS });

Deno.test("a long limit is tried again about once an hour", async () => {
  await using world = await limitedWorld(forSixDays);
  const run = await world.start("flow");
  for (const count of [1, 2]) {
    expect((await run.event("workflow_waiting", count)).WaitSeconds).toBe(3900);
    world.account.isLimited = count < 2;
    world.clock.advance(3_900_000);
  }
  expect([(await run.ended()).result, world.turns.length]).toEqual(["done", 3]);
});

Deno.test("a limit that gives no reset is tried again with backoff", async () => {
  await using world = await limitedWorld(() => ({}));
  const run = await world.start("flow");
  for (const [index, minutes] of [1, 2, 4, 8, 16, 32, 64, 65, 65].entries()) {
    const { WaitSeconds, ResetTime } = await run.event("workflow_waiting", index + 1);
    expect([WaitSeconds, ResetTime]).toEqual([minutes * 60, undefined]);
    world.clock.advance(minutes * 60_000);
  }
});

Deno.test("a limit on one family holds the default model if that is of it, and no other", async () => {
  await using world = await limitedWorld(
    (nowMs) => ({ ...forSixDays(nowMs), modelKey: "sonnet" }),
    {
      "long/START.md": using("sonnet[1m]"),
      "big/START.md": using("opus"),
    },
  );
  for (const flow of ["long", "flow"]) await (await world.start(flow)).event("workflow_waiting");
  world.account.isLimited = false;
  expect((await (await world.start("big")).ended()).result).toBe("done");
  expect(world.turns.map(({ model }) => model)).toEqual(["sonnet[1m]", "opus"]);
});

Deno.test("retry wakes an agent that sleeps on a limit, and none that chose to sleep", async () => {
  await using world = await limitedWorld(forSixDays, {
    "nap/START.sh": `echo '<sleep for="1d">START</sleep>'`,
  });
  const run = await world.start("flow");
  await run.event("workflow_waiting");
  const nap = await world.start("nap");
  await nap.event("state_completed");
  world.account.isLimited = false;

  expect((await world.post(`${nap.path}/retry`, {})).status).toBe(409);
  expect((await world.post(`${run.path}/retry`, {})).status).toBe(200);
  expect((await run.ended()).result).toBe("done");
});

Deno.test("a turn that meets a limit midway goes on with its work", async () => {
  await using world = await limitedWorld((nowMs) => ({ ...forSixDays(nowMs), costUsd: 0.5 }));
  const run = await world.start("flow");
  await run.event("workflow_waiting");
  world.account.isLimited = false;
  world.clock.advance(3_900_000);

  expect((await run.ended()).result).toBe("done");
  expect(world.turns[1]).toMatchObject({
    history: { kind: "continue", conversation: { id: "c1" } },
    prompt: expect.stringContaining("Go on from where you were"),
  });
});
