import { equal } from "node:assert/strict";
import { openStore } from "../../core/store/store.ts";
import { createProject } from "../support/ray.ts";
import { median, timeMs } from "./measure.ts";

const RUNS = 1_000_000;
const YEAR_MS = 365 * 86_400_000;

/** A charge for each run, spread over a year, 50 workflows, 7 models and 97 people. Gives µs each. */
async function charge(file) {
  using store = openStore(file);
  const firstMs = Date.now() - YEAR_MS;
  const tookMs = await timeMs(() =>
    store.transact(() => {
      for (let n = 0; n < RUNS; n++) {
        store.spend.add.run({
          project: "default",
          workflow: `workflow_${n % 50}`,
          model: `model-${n % 7}`,
          person: `person-${n % 97}`,
          atMs: firstMs + Math.floor(n * YEAR_MS / RUNS),
          usd: 0.0123,
        });
      }
    })
  );
  return tookMs * 1000 / RUNS;
}

/** Reads over HTTP, in a time zone whose days are not UTC's. */
export async function spend() {
  await using project = await createProject({});
  await (await project.serve()).process.kill("SIGTERM");
  const chargeUs = await charge(project.path(".raymond/serve-state/ray.runs.db"));
  const daemon = await project.serve();
  const lines = [`A charge: ${chargeUs.toFixed(0)} µs`];
  for (const query of ["by=workflow", "by=model", "by=person", "by=day", "by=day&workflows=*"]) {
    const read = async (since) =>
      (await daemon.get(`/v1/api/spend?${query}&since=${since}&timezone=Asia/Kolkata`)).body;
    equal((await read("367d")).total_usd, 12_300);
    const figures = [];
    for (const since of ["30d", "367d"]) {
      const times = [];
      for (let round = 0; round < 7; round++) times.push(await timeMs(() => read(since)));
      figures.push(`${since} ${median(times).toFixed(0)} ms`);
    }
    lines.push(`${query}: ${figures.join(", ")}`);
  }
  return lines.join("\n");
}
