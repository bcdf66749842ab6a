// Upgrades a large store of the release, first on a disk that is too small. RUNS sets its size.

import { expect } from "expect";
import { statSync } from "node:fs";
import { createProject, RAY } from "../support/ray.ts";
import { mayMount } from "../support/sandbox.ts";
import { until } from "../support/until.ts";
import { OLD, oldSdk } from "./release.ts";

const RUNS = Number(Deno.env.get("RUNS") ?? 20_000);
const IN_FLIGHT = 200;

async function fill(project) {
  const daemon = await project.serve([], OLD);
  const ray = new oldSdk.Rayline({ endpoint: daemon.url });
  const flow = oldSdk.workflow({ id: "three" })
    .step("first", (_, input) => `Ticket ${input}`)
    .step("second", (ctx) => ctx.setUsage({ model: "gpt-4o", inputTokens: 9, outputTokens: 6 }))
    .step("third", () => "done");
  const worker = new oldSdk.Worker(ray, { concurrency: IN_FLIGHT }).register(flow);
  await worker.start();
  let started = 0;
  await Promise.all(Array.from({ length: IN_FLIGHT }, async () => {
    while (started < RUNS) await ray.runs.startAndWait({ definitionId: "three", input: started++ });
  }));
  const last = await ray.runs.startAndWait({ definitionId: "three", input: "last" });
  await until(() => ray.traces.get(last.traceId).catch(() => {}));
  await worker.stop();
  await daemon.process.kill("SIGTERM");
}

/** Tries the upgrade of a copy with `$2` bytes of disk. The release must then open what is refused. */
const ON_SMALL_DISK =
  `mkdir -p small && mount -t tmpfs -o size=$2 none small && cp -a .raymond small
  cd small && git init -q && "$1" prune --older-than 99d && echo upgraded
  ls .raymond/serve-state; "$3" doctor --json`;

Deno.test(`a store of ${RUNS} runs is upgraded`, async (t) => {
  await using project = createProject();
  await fill(project);
  const [runBytes, traceBytes] = ["ray.runs.db", "ray.db"]
    .map((name) => statSync(project.path(`.raymond/serve-state/${name}`)).size);
  const withRoom = (times) => {
    const bytes = Math.round(runBytes + traceBytes + times * runBytes);
    const args = ["-rm", "sh", "-c", ON_SMALL_DISK, "-", RAY, String(bytes), OLD.program];
    return project.spawn(args, { program: "unshare" }).ended;
  };

  // The tmpfs is memory, so a very large store is left out.
  const ignore = !mayMount || runBytes > 200e6;
  await t.step({
    name: "a full disk changes nothing",
    ignore,
    async fn() {
      for (const times of [0.5, 1.3]) {
        const { stdout, stderr } = await withRoom(times);
        expect(stderr).toMatch(/Cannot upgrade .* It needs up to \d+ MiB free/);
        expect(stdout).not.toMatch(/upgrade|"fault"/);
      }
      expect((await withRoom(3 + traceBytes / runBytes)).stdout).toContain("upgraded");
    },
  });

  const startedMs = performance.now();
  const daemon = await project.serve();
  const seconds = (performance.now() - startedMs) / 1000;
  expect(daemon.process.stderr.match(/Upgrading/g)).toHaveLength(2);
  expect((await daemon.get("/v1/api/run-summaries?limit=1")).body.counts.succeeded).toBe(RUNS + 1);
  const sizes = [runBytes, traceBytes].map((bytes) => Math.round(bytes / 2 ** 20));
  console.log(`${sizes.join(" + ")} MiB were served after ${seconds.toFixed(1)} s`);
});
