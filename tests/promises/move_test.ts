import { expect } from "expect";
import { agent, task, wait } from "./nodes.ts";
import { knowsSteps, promise } from "./promise.ts";

promise(
  "a waiting run is moved to the workflow as it is now, but not by a dry run",
  async (world) => {
    const run = await world.start([task("first"), wait(), task("second")]);
    await world.succeed("first");
    await run.waiting();
    await world.redefine([task("first"), wait(), task("second"), task("added")]);

    const journal = await run.journal();
    const dry = await run.move({ dry_run: true });
    expect(dry.body.changed.join().includes("added")).toBe(knowsSteps(world));
    expect(await run.journal()).toEqual(journal);
    expect((await run.move()).body).toEqual({ ...dry.body, dry_run: false });

    await world.restart();
    await run.signal({ event: "go" });
    for (const step of ["second", "added"]) await world.succeed(step);
    expect((await run.ended()).status).toBe("succeeded");
    expect(world.begun).toEqual(["first", "second", "added"]);
    expect((await run.move()).status).toBe(409);
  },
);

promise(
  "a move is refused, and changes nothing, if the step that the run is at is gone",
  async (world) => {
    const run = await world.start([task("first"), task("second")]);
    await world.succeed("first");
    const job = await world.job("second");
    await world.redefine([task("first"), task("other")]);
    for (const body of [{ dry_run: true }, {}]) {
      expect(await run.move(body)).toMatchObject({
        status: 409,
        body: { reason: "cannot_move", message: expect.stringContaining("second") },
      });
    }
    await job.succeed();
    expect((await run.ended()).status).toBe("succeeded");
  },
  { needs: "known steps" },
);

promise("a step that is still queued takes its options from the new workflow", async (world) => {
  await world.start([agent("send")]);
  const blocker = await world.job("send");
  const run = await world.startAgain();
  await world.redefine([agent("send", { effect: "at_most_once" })]);
  expect((await run.move()).status).toBe(200);
  await blocker.succeed();
  await world.job("send");
  await run.cancel();
  expect((await run.retry()).body.reason).toBe("outcome_unknown");
}, { oneAgentAtATime: true });
