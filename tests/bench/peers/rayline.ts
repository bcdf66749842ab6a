import { equal } from "node:assert/strict";
import { stepsClient, waitFor } from "../../support/steps.ts";
import { inParallel, memoryMb, settle } from "../measure.ts";
import { nodePrograms } from "../programs.ts";

export const speedOf = (workflow, flags = []) => async (project, tools) => {
  const { url } = await project.serve(flags);
  const programs = nodePrograms(project, tools);
  await programs.worker("ray_worker", url);
  return await programs.client("http_client", `${url}/v1/api/runs`, workflow);
};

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
