import { equal } from "node:assert/strict";
import { createProject } from "../support/ray.ts";
import { stepsClient, task, waitFor } from "../support/steps.ts";
import { idleFigures, inParallel, median, timeMs } from "./measure.ts";
import { nodePrograms } from "./programs.ts";

/** Daemon, Node worker and Node client are three processes. The client checks every answer. */
export async function throughputOf(
  serveArgs = [],
  project = undefined,
  tools = undefined,
  clientArgs = [],
) {
  await using own = project ? undefined : createProject();
  project ??= own;
  const daemon = await project.serve(serveArgs);
  const programs = nodePrograms(project, tools);
  const worker = await programs.worker("ray_worker", daemon.url);
  const figures = await programs.client("ray_client", daemon.url, ...clientArgs);
  await worker.kill("SIGTERM");
  await daemon.process.kill("SIGTERM");
  return figures;
}

export async function throughput() {
  const [shared, unshared] = [[], []];
  for (let round = 0; round < 5; round++) {
    shared.push((await throughputOf()).stepsPerSecond);
    unshared.push((await throughputOf([], undefined, undefined, ["unshared"])).stepsPerSecond);
  }
  const share = 100 * median(unshared) / median(shared);
  return `1,000 runs of three steps, 64 in flight: ${median(shared).toFixed(0)} steps/s, ` +
    `and ${share.toFixed(0)}% of that with a request for each run`;
}

export async function waiting() {
  await using project = createProject();
  const startMs = async () => {
    const times = [];
    for (let round = 0; round < 5; round++) {
      let daemon;
      times.push(await timeMs(async () => daemon = await project.serve()));
      await daemon.process.kill("SIGTERM");
    }
    return median(times).toFixed(0);
  };
  const emptyMs = await startMs();
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  await steps.define("flow", [waitFor("w", { key: "${input}", timeout_ms: 86_400_000 })]);
  const count = Number(Deno.env.get("RUNS") ?? 100_000);
  await inParallel(count, 64, (input) => steps.start("flow", { input }));
  const figures = await idleFigures(daemon.process.pid);
  await daemon.process.kill("SIGTERM");
  return `${
    count.toLocaleString("en")
  } runs waiting, in the daemon that started them: ${figures}. ` +
    `It starts in ${await startMs()} ms, against ${emptyMs} ms with none`;
}

export async function foreach() {
  await using project = createProject();
  const steps = stepsClient(await project.serve());
  await steps.define("flow", [{
    id: "each",
    kind: "foreach",
    over: "input",
    max_items: 5000,
    body: task("item", { input: "${item}" }),
  }]);
  const timeOf = (items) =>
    timeMs(async () => {
      const run = await steps.start("flow", { input: [...Array(items).keys()] });
      for (let done = 0; done < items;) {
        const leases = await steps.claim({ wait_ms: 10_000 });
        done += leases.length;
        await Promise.all(leases.map((lease) => lease.complete(lease.input)));
      }
      equal((await steps.get(`/runs?limit=1`)).body.runs[0].steps_used, items, run.id);
    });
  await timeOf(500);
  const [small, large] = [
    median([await timeOf(500), await timeOf(500), await timeOf(500)]),
    await timeOf(5000),
  ];
  return `A foreach of 5,000 items: ${large.toFixed(0)} ms, ${
    (large / small).toFixed(1)
  }x one of 500`;
}
