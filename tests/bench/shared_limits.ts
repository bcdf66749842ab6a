import { equal } from "node:assert/strict";
import { createProject } from "../support/ray.ts";
import { stepsClient, task } from "../support/steps.ts";
import { idleFigures, inParallel, median, timeMs } from "./measure.ts";

const CONFIG = `[limit.model]
steps = 1
fair_by = "\${input.customer}"
workflows = ["*"]
`;
const ROUNDS = 301;

/** A daemon in which one customer has `count` runs, of which all but one are held. */
async function holding(project, count) {
  project.write({ ".raymond/config.toml": CONFIG });
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  await steps.define("flow", [task("a")]);
  const start = (customer) => steps.start("flow", { input: { customer } });
  await inParallel(count, 64, () => start("big"));
  equal((await steps.get("/limits")).body[0].queued, count - 1);
  return { daemon, steps, start };
}

/** Starts one more run first, so that the queue stays as long. */
async function stepMs({ steps, start }) {
  await start("big");
  return await timeMs(async () => (await steps.claim())[0].complete());
}

export async function heldSteps() {
  await using noneProject = createProject();
  await using manyProject = createProject();
  const [none, many] = [await holding(noneProject, 1), await holding(manyProject, 100_001)];
  await (await none.steps.lease()).complete();
  const figures = await idleFigures(many.daemon.process.pid);
  const pairs = [];
  for (let round = 0; round < ROUNDS; round++) pairs.push([await stepMs(none), await stepMs(many)]);
  const [noneMs, manyMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));

  // One step has the place already, so it is not counted.
  const ahead = await many.steps.lease();
  await many.start("small");
  let turns = -1;
  for (let lease = ahead; lease.input.customer !== "small"; turns++) {
    await lease.complete();
    lease = await many.steps.lease();
  }
  return `100,000 steps held by a limit: ${figures}. A claim and its step take ` +
    `${manyMs.toFixed(1)} ms, ${(manyMs / noneMs).toFixed(2)}x one with none held. ` +
    `Another customer's step waits ${turns} turn`;
}
