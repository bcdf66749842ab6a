// What people see of runs of any form: their titles, and what they have cost.

import { expect } from "expect";
import { agent, child, task } from "./nodes.ts";
import { promise } from "./promise.ts";

promise("a run has its start's title or its workflow's, and passes it on", async (world) => {
  const titleOf = async (run) => (await run.read()).title;
  await world.redefine([task("a")], "#${input.number} ${input.name}");
  const run = await world.startAgain({ input: { number: 7, name: "Crash" } });
  await world.succeed("a");
  expect((await run.ended()).title).toBe("#7 Crash");
  const [{ step_key: step }] = await run.attemptsOf("a");
  expect(await titleOf(await run.forkAt(step))).toBe("#7 Crash");
  expect(await titleOf(await run.forkAt(step, { title: "Again" }))).toBe("Again");

  const named = await world.startAgain({ input: { number: 8 }, title: " By\n\x1b${input} hand " });
  expect(await titleOf(named)).toBe("By ${input} hand");
  expect(await titleOf(await world.startAgain({ input: "plain" }))).toBeUndefined();
  const long = await world.startAgain({ input: { number: 9, name: "😀".repeat(500) } });
  expect(await titleOf(long)).toBe(`#9 ${"😀".repeat(98)}…`);
  const found = await world.get("/run-summaries?q=HAND+by");
  expect(found.body.runs.map(({ run_id }) => run_id)).toEqual([named.id]);

  await world.startParent([child("one", "flow")], [task("b")], { title: "Release" });
  expect(await titleOf((await world.job("b")).run)).toBe("Release");
});

promise("spend equals the runs' costs, with children, forks and deleted runs", async (world) => {
  const root = await world.startParent([child("one", "flow")], [agent("a"), agent("b")]);
  await world.succeed("a", "done", 0.1);
  await world.fail("b", 0.2);
  const run = await world.startAgain();
  await world.succeed("a", "done", 0.4);
  await world.succeed("b", "done", 0.8);
  const fork = await run.forkAt((await run.attemptsOf("b"))[0].step_key);
  await world.succeed("b", "done", 1.6);
  const ended = [await root.ended(), await run.ended(), await fork.ended()];
  expect(ended.map(({ cost_usd }) => cost_usd)).toEqual([0.3, 1.2, 1.6]);

  await root.delete();
  await run.delete();
  await world.restart();
  const spend = async (by) => (await world.get(`/spend?by=${by}`)).body;
  expect((await spend("workflow")).rows)
    .toEqual([{ name: "flow", cost_usd: 2.8 }, { name: "parent", cost_usd: 0.3 }]);
  expect((await spend("person")).rows).toEqual([{ name: expect.any(String), cost_usd: 3.1 }]);
  expect([(await spend("day")).total_usd, (await spend("model")).total_usd]).toEqual([3.1, 3.1]);
});
