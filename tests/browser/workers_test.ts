import { expect } from "expect";
import { createProject } from "../support/ray.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("the Workers screen and ray workers name a queue that has none, and follow one that comes and goes", async (serve) => {
  const { daemon, page, project } = await serve(
    flow("train", { "START.sh": "sleep 600" }, "queue: gpu"),
  );
  await page.visit("/runs");
  await page.follow("Workers");
  await page.sees("No workers");
  const run = await daemon.start("train");
  await page.sees('No worker serves the queue "gpu"');
  expect((await project.ray("workers")).stdout).toContain(`${run.id} waits. No worker serves`);

  await using clone = createProject();
  const worker = clone.spawn(["worker", "--url", daemon.url, "--queue", "gpu"]);
  await page.sees("1 of 4");
  expect((await project.ray("workers")).stdout)
    .toMatch(/^\S+@gpu +serving +1 of 4 +\S+ ago +queue gpu$/m);
  await worker.kill("SIGKILL");
  await page.sees("Silent");
  await page.visit(`/runs/${run.id}`);
  await page.sees("went silent during main/START.sh[0]");
});
