import { expect } from "expect";
import { ask, MINUTE, task } from "./nodes.ts";
import { failedWith, promise } from "./promise.ts";

promise(
  "an ask is in the inbox, outlasts a crash, and takes one answer that fits",
  async (world) => {
    const run = await world.start([ask(), task("after")]);
    await world.nextAsk();
    await world.crash();
    const open = await world.nextAsk();
    expect(open).toMatchObject({ run_id: run.id, prompt: "Go?", choices: ["yes", "no"] });

    expect(await open.answer({ choice: "maybe" })).toBe(400);
    expect(await open.answer({ choice: "yes", value: 1 })).toBe(400);
    const statuses = await Promise.all(
      [1, 2].map(() => open.answer({ choice: "yes", response: "fine" })),
    );
    expect(statuses.sort()).toEqual([200, 404]);
    expect([(await world.job("after")).input, await world.inbox()]).toEqual(["fine", []]);
  },
);

promise(
  "an ask leaves the inbox at its timeout or a cancel, and a retry asks again",
  async (world) => {
    const run = await world.start([ask(), task("after")]);
    const open = await world.nextAsk();
    await world.advance(MINUTE);
    expect(await open.answer({ choice: "yes" })).toBe(404);
    expect(await run.ended()).toMatchObject(failedWith("timed out"));

    await run.reopen();
    await world.nextAsk();
    expect(await run.dueInMs("wait_timeout")).toBe(MINUTE);
    await run.cancel();
    expect(await world.inbox()).toEqual([]);
  },
);

promise("an ask may go on after its timeout", async (world) => {
  await world.start([ask("continue"), task("after")]);
  await world.nextAsk();
  await world.advance(MINUTE);
  await world.job("after");
  expect(await world.inbox()).toEqual([]);
});
