import { expect } from "expect";
import { until } from "../support/until.ts";
import { agent, attempts, child, sleep, task, wait } from "./nodes.ts";
import { failedWith, promise } from "./promise.ts";

const THREE = [agent("a"), agent("b"), agent("c")];

const refusal = (fix) => ({
  status: 409,
  body: { reason: "limit_reached", message: expect.stringContaining(fix) },
});

promise("max_steps stops the next step, until a retry raises it", async (world) => {
  const run = await world.start(THREE, { max_steps: 2 });
  await world.succeed("a");
  await world.succeed("b");
  const stopped = { ...failedWith("max_steps (2)"), steps_used: 2 };
  expect(await run.ended()).toMatchObject(stopped);
  expect(await run.retry()).toMatchObject(refusal("--max-steps"));
  expect(await run.ended()).toMatchObject(stopped);

  await run.reopen({ max_steps: 3 });
  await world.succeed("c");
  expect(await run.ended()).toMatchObject({ status: "succeeded", steps_used: 3, max_steps: 3 });
  expect(world.begun).toEqual(["a", "b", "c"]);
});

promise("max_cost_usd stops the next step, until a retry raises it", async (world) => {
  const run = await world.start(THREE, { max_cost_usd: 1.5 });
  await world.succeed("a", "done", 1);
  await world.succeed("b", "done", 1);
  const stopped = { ...failedWith(world.form.budgetError), cost_usd: 2 };
  expect(await run.ended()).toMatchObject(stopped);
  for (const body of [{}, { max_cost_usd: 1.75 }]) {
    expect(await run.retry(body)).toMatchObject(refusal("--budget"));
  }
  expect(await run.ended()).toMatchObject({ ...stopped, max_cost_usd: 1.5 });

  // The last step may pass the ceiling, since nothing follows it.
  await run.reopen({ max_cost_usd: 2.5 });
  await world.succeed("c", "done", 1);
  expect(await run.ended()).toMatchObject({ status: "succeeded", cost_usd: 3, max_cost_usd: 2.5 });
  expect(world.begun).toEqual(["a", "b", "c"]);
});

promise("max_cost_usd counts what failed attempts spent", async (world) => {
  const run = await world.start([agent("a", { retry: attempts(5) })], { max_cost_usd: 1.5 });
  await world.fail("a", 1);
  await world.fail("a", 1);
  expect(await run.ended()).toMatchObject({ ...failedWith(world.form.budgetError), cost_usd: 2 });
});

promise("a total that equals max_cost_usd is treated as the form says", async (world) => {
  const run = await world.start([agent("a"), agent("b")], { max_cost_usd: 1 });
  await world.succeed("a", "done", 1);
  const stops = world.form.stopsAtExactBudget;
  if (!stops) await world.succeed("b");
  expect((await run.ended()).status).toBe(stops ? "failed" : "succeeded");
});

promise(
  "run_timeout_ms stops a step in flight, and a retry restarts or raises it",
  async (world) => {
    const run = await world.start([task("a")], { run_timeout_ms: 5000 });
    for (const [limitMs, raised] of [[5000, {}], [5000, { run_timeout_ms: 9000 }]]) {
      const job = await world.job("a");
      await world.advance(limitMs - 1);
      expect((await run.read()).status).toBe("running");
      await world.advance(1);
      expect(await run.ended())
        .toMatchObject({ status: "timed_out", error: expect.stringContaining("run_timeout_ms") });
      await until(job.isStopped);
      await run.reopen(raised);
    }
    expect(await run.dueInMs("run_timeout")).toBe(9000);
    await world.succeed("a");
    expect((await run.ended()).status).toBe("succeeded");
  },
);

for (
  const [name, node, timer] of [["sleeps", sleep(9000), "sleep"], ["waits", wait(), "wait_timeout"]]
) {
  promise(
    `run_timeout_ms ends a run that ${name}, and counts the time of a restart`,
    async (world) => {
      const run = await world.start([node, task("after")], { run_timeout_ms: 5000 });
      await run.dueInMs(timer);
      await world.restart({ downMs: 5000 });
      expect((await run.ended()).status).toBe("timed_out");
    },
  );
}

for (const [field, low, high] of [["max_steps", 2, 3], ["max_cost_usd", 1.5, 9]]) {
  promise(
    `a root's ${field} binds its children together, until a retry raises it`,
    async (world) => {
      const children = [child("one", "flow"), child("two", "flow"), child("three", "flow")];
      const root = await world.startParent(children, [agent("a")], { [field]: low });
      await world.succeed("a", "done", 1);
      await world.succeed("a", "done", 1);
      expect(await root.ended())
        .toMatchObject({ ...failedWith(`${field} (${low})`), steps_used: 2, cost_usd: 2 });
      expect(world.begun).toEqual(["a", "a"]);

      expect((await root.retry()).body.reason).toBe("limit_reached");
      await root.reopen({ [field]: high });
      await world.succeed("a", "done", 1);
      expect(await root.ended()).toMatchObject({ status: "succeeded", steps_used: 3, cost_usd: 3 });
    },
  );
}

promise(
  "a root's run_timeout_ms stops its child, and a retry takes the child up again",
  async (world) => {
    const root = await world.startParent([child("one", "flow")], [task("a")], {
      run_timeout_ms: 5000,
    });
    const job = await world.job("a");
    await world.advance(5000);
    expect([(await root.ended()).status, (await job.run.ended()).status])
      .toEqual(["timed_out", "cancelled"]);
    await until(job.isStopped);

    await root.reopen();
    await world.succeed("a");
    expect([(await root.ended()).status, (await job.run.ended()).status])
      .toEqual(["succeeded", "succeeded"]);
  },
);
