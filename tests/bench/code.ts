// Code workflows, with the daemon and a Node worker as two processes.

import { equal } from "node:assert/strict";
import { Rayline } from "../../dist/sdk.js";
import { createProject } from "../support/ray.ts";
import { cpuMs, inParallel, memoryMb, pause, settle } from "./measure.ts";
import { nodePrograms } from "./programs.ts";

const WAITING_RUNS = 10_000;

async function serve(project) {
  const daemon = await project.serve();
  const worker = await nodePrograms(project).worker("ray_worker", daemon.url);
  const ray = new Rayline({ endpoint: daemon.url });
  /** The daemon's and the worker's, in ms. */
  async function cpuOf(work) {
    const pids = [daemon.process.pid, worker.pid];
    const before = pids.map(cpuMs);
    await work();
    return pids.map((pid, index) => cpuMs(pid) - before[index]);
  }
  return { daemon, worker, ray, cpuOf };
}

export async function codeCpu() {
  await using project = createProject();
  const { ray, cpuOf } = await serve(project);
  const batch = (count) =>
    inParallel(count, 64, async (input) => {
      // A start with a signal shares its request with no other.
      const { signal } = new AbortController();
      const start = { definitionId: "three_in_code", input, signal };
      equal((await ray.runs.startAndWait(start)).output, input + 3);
    });
  await batch(2000);
  const [daemonMs, workerMs] = (await cpuOf(() => batch(3000))).map((ms) => (ms / 3000).toFixed(2));
  return `A code run of three steps: ${daemonMs} ms of the daemon's CPU, ${workerMs} of the worker's`;
}

export async function longCodeRun() {
  await using project = createProject();
  const { ray, cpuOf } = await serve(project);
  async function totalMs(input) {
    const run = async () =>
      equal((await ray.runs.startAndWait({ definitionId: "long", input })).output, input);
    const [daemonMs, workerMs] = await cpuOf(run);
    return daemonMs + workerMs;
  }
  await totalMs(3000);
  const [shortMs, longMs] = [await totalMs(1000), await totalMs(10_000)];
  return `A code run of 10,000 steps, with a wait after each thousand: ${longMs} ms of CPU, ` +
    `${(longMs / shortMs).toFixed(1)}x one of 1,000`;
}

export async function waitingCodeRuns() {
  await using project = createProject();
  const { daemon, worker, ray } = await serve(project);
  const settledMb = () => settle().then(() => memoryMb(worker.pid).toFixed(0));
  const startMany = (definitionId, start) =>
    inParallel(WAITING_RUNS, 64, (input) => ray.runs[start]({ definitionId, input }));
  // A heap that has been busy stays larger than a new one, whatever it holds.
  await startMany("three_in_code", "startAndWait");
  const idleMb = await settledMb();
  await startMany("waiting", "start");
  while ((await daemon.get("/v1/api/asks?limit=1")).body.total < WAITING_RUNS) await pause(500);
  return `A worker with 10,000 code runs waiting: ${await settledMb()} MB, ` +
    `against ${idleMb} MB when as many had ended`;
}
