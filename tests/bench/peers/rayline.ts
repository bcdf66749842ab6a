import { equal } from "node:assert/strict";
import { stepsClient, waitFor } from "../../support/steps.ts";
import { inParallel, memoryMb, settle } from "../measure.ts";
import { throughputOf } from "../steps.ts";

export const speed = (project, tools) => throughputOf([], project, tools);

export async function memory(project, _tools, count) {
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  await steps.define("flow", [waitFor("w", { key: "${input}", timeout_ms: 86_400_000 })]);
  await inParallel(count, 64, (input) => steps.start("flow", { input }));
  await settle();
  const serverMb = memoryMb(daemon.process.pid);
  equal(await steps.publish({ key: String(count - 1) }), "delivered");
  return { serverMb };
}
