import { expect } from "expect";
import { child, parallel, task } from "./nodes.ts";
import { failedWith, promise, promiseForEachKind } from "./promise.ts";

const ONCE = { effect: "at_most_once" };

promiseForEachKind(
  "a step that did happen is recorded as done, and not run again",
  async (world, work) => {
    const run = await world.start([task("before"), work("send", ONCE)]);
    await world.succeed("before");
    await world.job("send");
    await world.loseExecutor();
    expect(await run.ended()).toMatchObject(failedWith("outcome is unknown"));

    // A plain retry would be refused, so that is not the command that the run is shown with.
    const { form, present } = (await run.overview()).run;
    expect(present.command).toMatch(form === "state" ? /--goto STATE$/ : /--output-json JSON$/);

    await run.reopen({ output: "sent" });
    expect(await run.ended()).toMatchObject({ status: "succeeded", output: "sent", steps_used: 2 });
    expect(await run.statuses("send")).toEqual(["failed", "succeeded"]);
    expect(world.begun).toEqual(["before", "send"]);
  },
);

promise(
  "of two steps whose outcome is unknown, each needs a retry that names it",
  async (world) => {
    const run = await world.start([parallel(task("one", ONCE), task("two", ONCE)), task("after")]);
    await world.job("one");
    await world.job("two");
    await run.cancel();
    const { status, body: { step_keys: keys } } = await run.retry({ output: "" });
    expect([status, keys.length]).toEqual([409, 2]);
    expect((await run.retry({ output: "", step: "other" })).body.reason).toBe("which_step");

    await run.reopen({ output: "", step: keys[1] });
    expect(await run.ended()).toMatchObject(failedWith("outcome is unknown"));
    await run.reopen({ output: "" });
    await world.succeed("after");
    expect((await run.ended()).status).toBe("succeeded");
    expect(world.begun.toSorted()).toEqual(["after", "one", "two"]);
  },
);

promise("an output for a root goes to the child's step that stopped", async (world) => {
  const root = await world.startParent([child("one", "flow")], [task("send", ONCE)]);
  await world.job("send");
  await root.cancel();
  await root.reopen({ output: "sent" });
  expect(await root.ended()).toMatchObject({ status: "succeeded", output: "sent" });
  expect(world.begun).toEqual(["send"]);
});

promise("a retry that cannot go past its step is refused, and changes nothing", async (world) => {
  const run = await world.start([task("a")]);
  await world.fail("a");
  const ended = await run.ended();
  for (
    const [body, field] of [
      [{ goto: "NOWHERE" }, "goto"],
      [{ goto: "START", output: 1 }, "output"],
      [{ input: "x" }, "input"],
      [{ step: "a" }, "step"],
    ]
  ) expect(await run.retry(body)).toMatchObject({ status: 400, body: { field } });
  expect(await run.ended()).toEqual(ended);
});
