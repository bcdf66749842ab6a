// What people are told of workers, and of work that has none.

import { expect } from "expect";
import { VERSION } from "../../core/base/version.ts";
import { checkRuns } from "../../core/maintenance/doctor/stores.ts";
import { Rayline } from "../../sdk/mod.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { withLimits } from "../support/shared_limits.ts";
import { stepsClient, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";
import { createFleet } from "./fleet.ts";

const presentOf = async (world, { id }) =>
  (await world.get(`/v1/api/runs/${id}/overview`)).body.run.present;
const listOf = async (world) => (await world.get("/v1/api/workers")).body;
/** Lets polls end and the daemon's checks come due, until `look` is true. */
const soon = (world, look) => until(async () => await look() || void world.clock.advance(2000));

Deno.test("a queue with no worker is said once, and keeps no shared limit from other work", async () => {
  await using fleet = await createFleet({
    "START.sh": 'echo "<result>far</result>"',
    "../near/workflow.yaml": "",
    "../near/START.sh": 'echo "<result>near</result>"',
  }, withLimits({ all: { steps: 1, workflows: ["*"] } }));
  const runs = [await fleet.start("flow"), await fleet.start("flow")];
  const near = await fleet.start("near");
  const message =
    'No worker serves the queue "far". Start one with: ray worker --url URL --queue far';
  expect(await presentOf(fleet, runs[0])).toMatchObject({
    activity: "no_worker",
    sentence: message,
  });
  expect(await listOf(fleet)).toEqual({ workers: [], unserved: [{ run_id: runs[0].id, message }] });

  await soon(fleet, async () => (await near.read()).result === "near");
  fleet.clock.advance(300_000);
  await fleet.worker("one");
  for (const run of runs) expect((await run.ended()).result).toBe("far");
  expect(fleet.logged.filter(({ event }) => event === "worker_missing")).toMatchObject([{
    message,
  }]);
  expect((await listOf(fleet)).unserved).toEqual([]);
});

Deno.test("the doctor tells a queue with no worker from one whose worker is busy", async () => {
  await using fleet = await createFleet({ "START.sh": "sleep 600" });
  const warningsAfter = (ms) =>
    [...checkRuns(fleet.pool, 1, fleet.clock.nowMs() + ms)].filter(({ fix }) => fix);
  const { id } = await fleet.start("flow");
  await fleet.start("flow");
  expect(warningsAfter(1000)).toEqual([]);
  expect([...checkRuns(fleet.pool, 1, fleet.clock.nowMs())].at(-1).message)
    .toContain(`${id} has just begun to wait for a worker of the queue "far"`);
  expect(warningsAfter(60_000)).toMatchObject([{
    message: expect.stringContaining(`the queue "far". ${id} has waited since`),
    fix: expect.stringContaining("ray worker --url URL --queue far"),
  }]);

  const { logged } = await fleet.worker("one", { concurrency: 1, queues: ["any", "far"] });
  await until(() => logged.some(({ message }) => message.endsWith("started")));
  expect(warningsAfter(60_000)).toEqual([]);
});

Deno.test("a run says which worker it is on or waits for, as that one drains and goes", async () => {
  await using fleet = await createFleet({
    "START.sh": `[ "$RAYMOND_INPUT" != hold ] || sleep 600; echo "<ask next='FAIL'>Go on?</ask>"`,
    "FAIL.sh": "exit 3",
  }, { manifest: "queue: far\nworkspace: worktree" });
  const one = await fleet.worker("one");
  const id = `${one.id}@far`;
  const run = await fleet.start("flow");
  const ask = await run.nextAsk();
  const busy = await fleet.start("flow", { input: "hold" });
  await until(() =>
    one.logged.some(({ message }) => message === `${busy.id} main/START.sh[0] started`)
  );
  expect((await listOf(fleet)).workers).toMatchObject([
    { worker_id: id, status: "serving", queues: ["far"], running: 1, concurrency: 4 },
  ]);
  expect((await fleet.get(`/v1/api/runs/${run.id}`)).body.workspaces).toMatchObject([{
    worker_id: id,
  }]);

  const two = await fleet.worker("two");
  const statusOfOne = async () =>
    (await listOf(fleet)).workers.find(({ worker_id }) => worker_id === id).status;
  one.drain();
  await soon(fleet, async () => await statusOfOne() === "draining");
  await ask.answer("yes");
  const sentence = async () => (await presentOf(fleet, run)).sentence;
  const queued = `main/FAIL.sh[0] is queued for ${id}, which has its files`;
  await until(async () => await sentence() === `${queued} and is draining`);

  await busy.cancel();
  await one.ended;
  expect(one.logged.filter(({ event }) => event === "step_ended").map(({ message }) => message))
    .toEqual([`${run.id} main/START.sh[0] ended`, `${busy.id} main/START.sh[0] was stopped`]);
  await one[Symbol.asyncDispose]();
  await until(async () => await statusOfOne() === "silent");
  expect(await sentence()).toBe(`${queued} and has gone silent`);
  await soon(fleet, async () => (await sentence()).startsWith(`Failed on ${two.id}@far: `));
});

Deno.test("a lease that its worker never heard of is given back", async () => {
  await using fleet = await createFleet({ "START.sh": 'echo "<result>done</result>"' });
  const run = await fleet.start("flow");
  let isHeldUp = true;
  // The claim that a cut link delivers long after its worker gave up on it.
  await using relay = serveOnLoopback(async (request) => {
    const { headers, signal } = request;
    const [url, sent] = [fleet.url + new URL(request.url).pathname, await request.json()];
    if (sent.claim && isHeldUp) {
      isHeldUp = false;
      const late = { ...sent, claim: { processGroup: 2 } };
      await fleet.post("/v1/api/worker/exchange", late, { "x-rayline-version": VERSION });
    }
    return fetch(url, { method: "POST", headers, body: JSON.stringify(sent), signal })
      .catch(() => new Response(null, { status: 502 }));
  });
  await using _ = await fleet.worker("one", { url: relay.url });

  await soon(fleet, async () => (await run.read()).result === "done");
  expect(isHeldUp).toBe(false);
});

Deno.test("the user's workers are listed with their leases, each in its own project", async () => {
  await using world = await createWorld();
  const steps = stepsClient(world);
  await steps.define("pay", [task("charge")]);
  await steps.define("mail", [task("send")]);
  const [, , mail] = [
    await steps.start("pay"),
    await steps.start("pay"),
    await steps.start("mail"),
  ];
  await steps.claim({ worker_id: "payer", max: 2, definitions: [{ id: "pay" }] });
  const list = (project) => new Rayline({ endpoint: world.url, project }).workers.list();

  expect(await list()).toMatchObject({
    workers: [{ workerId: "payer", status: "serving", workflows: ["pay"], running: 2 }],
    unserved: [{ runId: mail.id, message: expect.stringContaining("send of mail version 1") }],
  });
  expect(await list("other")).toEqual({ workers: [], unserved: [] });
  await world.restart();
  expect((await list()).workers).toEqual([{ workerId: "payer", status: "silent", running: 2 }]);
});
