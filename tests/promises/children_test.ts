// The form under test is the child's.

import { expect } from "expect";
import { agent, child, task, wait } from "./nodes.ts";
import { failedWith, promise } from "./promise.ts";

const ONE = [child("one", "flow")];

promise(
  "a child takes its input from its parent, and gives its output and cost to it",
  async (world) => {
    const root = await world.startParent([...ONE, child("two", "flow")], [agent("a")], {
      input: "zero",
    });
    for (const [key, input, output] of [["one", "zero", "first"], ["two", "first", "second"]]) {
      const job = await world.job("a");
      expect(job.input).toBe(input);
      await job.succeed(output, 1);
      expect(await job.run.ended()).toMatchObject({
        status: "succeeded",
        cost_usd: 1,
        parent_run_id: root.id,
        parent_step_key: key,
        root_run_id: root.id,
        depth: 1,
        trace_id: (await root.read()).trace_id,
      });
    }
    expect(await root.ended()).toMatchObject({ output: "second", cost_usd: 2, steps_used: 2 });
  },
);

promise(
  "a child's failure fails its parent, whose retry goes on in the same child",
  async (world) => {
    const root = await world.startParent(ONE, [task("a"), agent("b")]);
    await world.succeed("a");
    const job = await world.job("b");
    await job.fail();
    expect(await root.ended()).toMatchObject(failedWith("boom"));
    expect(await job.run.retry())
      .toMatchObject({ status: 409, body: { message: expect.stringContaining(root.id) } });

    await root.reopen();
    await world.succeed("b", "mended");
    expect([(await root.ended()).output, (await job.run.ended()).output]).toEqual([
      "mended",
      "mended",
    ]);
    expect(world.begun).toEqual(["a", "b", "b"]);
  },
);

promise(
  "a parent's cancel stops its child, whose at_most_once step then needs force",
  async (world) => {
    const root = await world.startParent(ONE, [task("send", { effect: "at_most_once" })]);
    const job = await world.job("send");
    await root.cancel();
    expect([await job.isStopped(), (await job.run.ended()).status]).toEqual([true, "cancelled"]);
    expect((await root.retry()).body.reason).toBe("outcome_unknown");
    expect((await root.read()).status).toBe("cancelled");

    await root.reopen({ force: true });
    await world.succeed("send");
    expect((await root.ended()).status).toBe("succeeded");
  },
);

promise("a child's cancel fails its parent", async (world) => {
  const root = await world.startParent(ONE, [task("a")]);
  await (await world.job("a")).run.cancel();
  expect(await root.ended()).toMatchObject(failedWith("cancelled"));
});

promise("a child that waits through a crash still ends its parent", async (world) => {
  const root = await world.startParent(ONE, [task("a"), wait(), task("b")]);
  const job = await world.job("a");
  await job.succeed();
  await job.run.waiting();
  await world.crash();
  await world.publish();
  await world.succeed("b", "after");
  expect(await root.ended()).toMatchObject({ status: "succeeded", output: "after" });
});
