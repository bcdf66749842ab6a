// The built SDK against the built daemon, with workers as processes of their own.

import { expect } from "expect";
import { pathToFileURL } from "node:url";
import { Rayline, Worker } from "../../dist/sdk.js";
import { supportTicket } from "../../examples/support-ticket/support_ticket.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";

const SDK_URL = pathToFileURL(inRepository("dist/sdk.js")).href;
const SHORT_LEASES = ["--lease-ttl-ms", "1500"];

/** Each step notes which runtime ran it, then stays until the test makes its `go` file. */
const WORKER = `
  import { appendFileSync, existsSync } from "node:fs";
  import process from "node:process";
  import { Rayline, Worker, workflow } from "${SDK_URL}";

  const runtime = globalThis.Deno ? "deno" : "node";
  async function work({ stepKey }) {
    const name = stepKey.split("/").at(-1);
    appendFileSync(name + ".log", runtime + "\\n");
    while (!existsSync(name + ".go")) await new Promise((resolve) => setTimeout(resolve, 5));
    return runtime;
  }
  const relay = workflow({ id: "relay" })
    .parallel("pair", (branches) => branches.step("left", work).step("right", work))
    .step("pack", work)
    .step("charge", work, { effect: "at_most_once" })
    .step("ship", work)
    .output("\${steps}");

  const worker = new Worker(new Rayline({ endpoint: process.argv[2] }), { concurrency: 1 });
  process.once("SIGTERM", () => worker.stop());
  await worker.register(relay).start();
  console.log("ready");
`;

const spawnDeno = (project, args, env) =>
  project.spawn(["run", "-A", "--no-config", ...args], { program: Deno.execPath(), env });

async function startWorkers(project, { url }) {
  const workers = {
    node: project.spawn(["worker.mjs", url], { program: "node" }),
    deno: spawnDeno(project, ["worker.mjs", url]),
  };
  for (const worker of Object.values(workers)) {
    await until(() => worker.stdout || worker.code !== undefined);
    expect(worker).toMatchObject({ stdout: "ready\n", stderr: "" });
  }
  return workers;
}

const letGo = (project, ...steps) =>
  project.write(Object.fromEntries(steps.map((step) => [`${step}.go`, ""])));
const runnerOf = (project, step) => until(() => project.lines(`${step}.log`)[0]);

Deno.test("a ticket is started, approved early, followed to its end and read", async () => {
  await using project = createProject();
  const daemon = await project.serve();
  const ray = new Rayline({ endpoint: daemon.url, project: "support" });
  const worker = new Worker(ray).register(supportTicket);
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => worker.stop());
  await worker.start();

  const { runId } = await ray.runs.start({
    definitionId: "support_ticket",
    input: { ticket: "Q-42" },
  });
  const approval = { event: "approved", key: "Q-42", payload: { by: "ops" }, eventId: "hook-1" };
  await ray.events.publish(approval);
  const journal = await Array.fromAsync(ray.runs.watch(runId));

  expect(journal.map(({ seq }) => seq)).toEqual([...journal.keys()]);
  expect(journal.at(-1).kind).toBe("run_ended");
  expect((await ray.runs.get(runId)).run).toMatchObject({
    status: "succeeded",
    output: { approvedBy: "ops" },
  });

  const webhook = async (fields) => {
    const body = JSON.stringify({
      project: "support",
      event: "approved",
      payload: { by: "ops" },
      ...fields,
    });
    const args = [
      "-X",
      "POST",
      `http://localhost:${daemon.port}/v1/api/events`,
      "-H",
      "content-type: application/json",
      "-d",
      body,
    ];
    return JSON.parse((await project.spawn(args, { program: "curl" }).ended).stdout).outcome;
  };
  expect(await webhook({ key: "Q-42", event_id: "hook-1" })).toBe("duplicate");
  expect(await webhook({ key: "Q-43", event_id: "hook-2" })).toBe("parked");
  const second = await ray.runs.startAndWait({
    definitionId: "support_ticket",
    input: { ticket: "Q-43" },
  });
  expect(second.output.approvedBy).toBe("ops");
});

Deno.test("Node and Deno share a run that loses a worker, then the daemon, and repeats no at_most_once step", async () => {
  await using project = createProject({ "worker.mjs": WORKER });
  const daemon = await project.serve(SHORT_LEASES);
  const workers = await startWorkers(project, daemon);
  const ray = new Rayline({ endpoint: daemon.url });
  const { runId } = await ray.runs.start({ definitionId: "relay" });
  const watched = Array.fromAsync(ray.runs.watch(runId));

  // Each has one slot, so they take a branch each.
  const pair = [await runnerOf(project, "left"), await runnerOf(project, "right")];
  expect(pair.toSorted()).toEqual(["deno", "node"]);
  letGo(project, "left", "right");

  const victim = await runnerOf(project, "pack");
  const survivor = pair.find((runtime) => runtime !== victim);
  await workers[victim].kill("SIGKILL");
  letGo(project, "pack");

  await runnerOf(project, "charge");
  await daemon.process.kill("SIGKILL");
  letGo(project, "charge", "ship");
  await until(() => workers[survivor].stderr.includes("Waiting for the daemon"));
  await project.serve([], { port: daemon.port });

  expect((await ray.runs.wait(runId)).output).toMatchObject({
    pair: { left: { output: pair[0] }, right: { output: pair[1] } },
    pack: { output: survivor },
    charge: { output: survivor },
    ship: { output: survivor },
  });
  expect(project.lines("pack.log")).toEqual([victim, survivor]);
  expect(project.lines("charge.log")).toEqual([survivor]);
  expect(await watched).toEqual((await ray.runs.events(runId)).events);
});

Deno.test("a worker killed inside an at_most_once step fails the run, and the other leaves it alone", async () => {
  await using project = createProject({ "worker.mjs": WORKER });
  letGo(project, "left", "right", "pack");
  const daemon = await project.serve(SHORT_LEASES);
  const workers = await startWorkers(project, daemon);
  const ray = new Rayline({ endpoint: daemon.url });
  const { runId } = await ray.runs.start({ definitionId: "relay" });

  await workers[await runnerOf(project, "charge")].kill("SIGKILL");

  await expect(ray.runs.wait(runId)).rejects.toMatchObject({ runStatus: "failed" });
  expect(project.lines("charge.log")).toHaveLength(1);
});

Deno.test("workers in Node and Deno outlast a restart, and exit by themselves once stopped", async () => {
  await using project = createProject({ "worker.mjs": WORKER });
  const daemon = await project.serve();
  const workers = Object.values(await startWorkers(project, daemon));
  await daemon.process.kill("SIGKILL");
  await until(() => workers.every(({ stderr }) => stderr.includes("Waiting for the daemon")));
  await project.serve([], { port: daemon.port });

  const ray = new Rayline({ endpoint: daemon.url });
  const { runId } = await ray.runs.start({ definitionId: "relay" });
  await Promise.all([runnerOf(project, "left"), runnerOf(project, "right")]);
  letGo(project, "left", "right", "pack", "charge", "ship");
  await ray.runs.wait(runId);

  expect(await Promise.all(workers.map((worker) => worker.kill("SIGTERM")))).toMatchObject([{
    code: 0,
  }, { code: 0 }]);
});

Deno.test("the support-ticket example waits for the command it prints, and says when it has no daemon", async () => {
  await using project = createProject();
  const daemon = await project.serve();
  const start = (...args) =>
    spawnDeno(project, [inRepository("examples/support-ticket/main.ts"), ...args], {
      RAY_ENDPOINT: daemon.url,
    });

  const example = start();
  const [curl] = await until(() => /curl .*\n/.exec(example.stdout));
  await project.spawn(["-c", curl], { program: "bash" }).ended;

  const approved = { code: 0, stdout: expect.stringContaining(`"approvedBy":"you"`) };
  expect(await example.ended).toMatchObject(approved);
  expect(await start("--approve").ended).toMatchObject(approved);

  await daemon.process.kill("SIGTERM");
  expect(await start().ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Is ray serve running?"),
  });
});
