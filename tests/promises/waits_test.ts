import { expect } from "expect";
import { MINUTE, sleep, task, wait } from "./nodes.ts";
import { failedWith, promise } from "./promise.ts";

promise("an event reaches one run, the one whose wait expires first", async (world) => {
  const first = await world.start([wait(), task("after")]);
  await first.waiting();
  await world.advance(1000);
  const second = await world.startAgain();
  await second.waiting();
  expect(await world.publish({ key: "another" })).toBe("parked");

  const event = { event_id: "e1", payload: "yes" };
  expect([await world.publish(event), await world.publish(event)]).toEqual([
    "delivered",
    "duplicate",
  ]);
  expect(await world.job("after")).toMatchObject({ runId: first.id, input: "yes" });
  expect(await second.dueInMs("wait_timeout")).toBe(MINUTE);
});

promise("a signal reaches the run that it names", async (world) => {
  const first = await world.start([wait(), task("after")]);
  const second = await world.startAgain();
  await Promise.all([first.waiting(), second.waiting()]);
  expect((await second.signal({ event: "go", payload: "yes" })).status).toBe(200);
  expect(await world.job("after")).toMatchObject({ runId: second.id, input: "yes" });
  expect(await first.dueInMs("wait_timeout")).toBe(MINUTE);
});

promise("an event that comes early is parked, across a crash, for one wait", async (world) => {
  expect(await world.publish({ payload: "early" })).toBe("parked");
  await world.crash();
  await world.start([wait(), task("after")]);
  expect((await world.job("after")).input).toBe("early");
  expect(await (await world.startAgain()).dueInMs("wait_timeout")).toBe(MINUTE);
});

promise("a wait that times out fails its run, and takes no later event", async (world) => {
  const run = await world.start([wait(), task("after")]);
  await run.waiting();
  await world.advance(MINUTE - 1);
  expect(await run.dueInMs("wait_timeout")).toBe(1);
  await world.advance(1);
  expect(await world.publish()).toBe("parked");
  expect(await run.ended()).toMatchObject(failedWith("timed out"));
});

promise("a retry after a wait's timeout waits again, for the whole time", async (world) => {
  const run = await world.start([wait(), task("after")]);
  await run.waiting();
  await world.advance(MINUTE);
  await run.ended();
  await run.reopen();
  expect(await run.dueInMs("wait_timeout")).toBe(MINUTE);
  await world.publish({ payload: "yes" });
  expect((await world.job("after")).input).toBe("yes");
});

promise(
  "a wait may go on after its timeout, which may pass while the daemon is down",
  async (world) => {
    const run = await world.start([wait("continue"), task("after")]);
    await run.waiting();
    await world.crash({ downMs: MINUTE });
    await world.succeed("after");
    expect((await run.ended()).status).toBe("succeeded");
  },
);

promise("a wait outlasts a crash, with its deadline", async (world) => {
  const run = await world.start([wait(), task("after")]);
  await run.waiting();
  await world.crash({ downMs: 1000 });
  expect(await run.dueInMs("wait_timeout")).toBe(MINUTE - 1000);
  expect(await world.publish({ payload: "yes" })).toBe("delivered");
  const job = await world.job("after");
  await job.succeed(job.input);
  expect((await run.ended()).output).toBe("yes");
});

promise("a sleep outlasts a crash, and wakes on time", async (world) => {
  const run = await world.start([sleep(MINUTE), task("after")]);
  expect(await run.dueInMs("sleep")).toBe(MINUTE);
  await world.crash({ downMs: 1000 });
  await world.advance(MINUTE - 1001);
  expect([await run.dueInMs("sleep"), world.begun]).toEqual([1, []]);
  await world.advance(1);
  await world.succeed("after");
  expect((await run.ended()).status).toBe("succeeded");
});

promise("a sleep that ends while the daemon is down wakes at its start", async (world) => {
  const run = await world.start([sleep(MINUTE), task("after")]);
  await run.dueInMs("sleep");
  await world.restart({ downMs: 90 * MINUTE });
  await world.succeed("after");
  expect([(await run.ended()).status, world.begun]).toEqual(["succeeded", ["after"]]);
});
