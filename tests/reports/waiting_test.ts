import { expect } from "expect";
import { createProject } from "../support/ray.ts";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const ECHO_INPUT = 'echo "<result>$RAYMOND_INPUT</result>"';

Deno.test("waiting runs finish as they began, after a deploy that drops their steps", async () => {
  await using world = await createStepsWorld({}, {
    "old/START.sh": `echo '<ask next="END">Go?</ask>'`,
    "old/END.sh": ECHO_INPUT,
  });
  const stateRun = await world.start("old");
  const ask = await stateRun.nextAsk();
  const stepRun = await world.steps.begin([waitFor("gate"), task("old_step")]);

  world.folder.remove("old");
  await world.steps.define("flow", [task("new_step")]);
  await world.restart();
  await ask.answer("yes");
  await world.steps.publish();

  expect(await stateRun.ended()).toMatchObject({ status: "completed", result: "yes" });
  const lease = await world.steps.lease();
  expect(lease.step_key).toBe("old_step");
  await lease.complete();
  expect((await stepRun.ended()).status).toBe("succeeded");
});

Deno.test("an approval just before a crash resumes its run, and repeats nothing", async () => {
  await using project = createProject({
    "deploy/workflow.yaml": "",
    "deploy/START.sh": `echo built >> log; echo '<ask next="END">Deploy?</ask>'`,
    "deploy/END.sh": ECHO_INPUT,
  });
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("deploy");

  expect((await (await run.nextAsk()).answer("approved")).status).toBe(200);
  await daemon.process.kill("SIGKILL");
  const restarted = await project.serve(["--root", "."]);

  expect(await restarted.run(run.id).ended()).toMatchObject({ result: "approved" });
  expect(project.lines("log")).toEqual(["built"]);
});

Deno.test("each round of an approval needs its own answer, also after a retry", async () => {
  await using world = await createWorld({
    "pay/START.sh": `echo '<ask choices="pay:PAY,stop:END">Pay the next?</ask>'`,
    "pay/PAY.sh": "echo paid >> log; echo '<goto>START</goto>'",
    "pay/END.sh": ECHO_INPUT,
  });
  const run = await world.start("pay");
  const first = await run.nextAsk();
  await first.answer("pay");
  await run.nextAsk();

  await run.cancel();
  await world.restart();
  await world.post(`${run.path}/retry`, {});
  const second = await run.nextAsk();

  expect((await first.answer("pay")).body.constraint).toBe("input_not_pending");
  await second.answer("stop");
  expect((await run.ended()).status).toBe("completed");
  expect(world.folder.lines("log")).toEqual(["paid"]);
});

Deno.test("an event arrives whether it comes before, with or after its wait", async () => {
  await using world = await createStepsWorld({}, {
    "states/START.sh": `echo "<wait event='go' key='$RAYMOND_INPUT'>END</wait>"`,
    "states/END.sh": ECHO_INPUT,
  });
  const { steps } = world;
  await steps.define("steps", {
    steps: [waitFor("gate", { key: "${input}" })],
    output: "${steps.gate.output}",
  });
  const orders = {
    before: (send, start) => send().then(start),
    with: async (send, start) => (await Promise.all([start(), send()]))[0],
    after: async (send, start) => {
      const run = await start();
      await until(async () => (await run.kinds()).includes("run_waiting"));
      return send().then(() => run);
    },
  };

  for (const form of ["states", "steps"]) {
    for (const [name, inOrder] of Object.entries(orders)) {
      const key = `${form} ${name}`;
      const run = await inOrder(
        () => steps.publish({ key, payload: key }),
        () => steps.start(form, { input: key }),
      );
      expect(await run.ended()).toMatchObject({ status: "succeeded", output: key });
    }
  }
});
