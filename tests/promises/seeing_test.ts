// What people see of runs of any form: their titles, and what they have cost.

import { expect } from "expect";
import { child, task } from "./nodes.ts";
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
