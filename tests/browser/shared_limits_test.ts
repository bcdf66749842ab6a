import { expect } from "expect";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("the Limits screen and ray limits show who is queued, and follow the queue", async (serve) => {
  const { daemon, page, project } = await serve({
    ...flow("review", { "START.sh": `echo '<ask next="START">Go on?</ask>'` }),
    ".raymond/config.toml": '[limit.repo]\nruns = 1\nworkflows = ["rev*"]',
  });
  const runs = [];
  while (runs.length < 3) runs.push(await daemon.start("review"));
  const { stdout } = await project.ray("limits");
  expect(stdout).toMatch(/^repo +1 of 1 runs +2 +For rev\*$/m);
  expect(stdout).toContain(`Queued for repo:\n${runs[1].id}`);

  await page.visit("/runs");
  await page.follow("Limits");
  await page.sees("1 of 1 runs");
  await page.sees("2 queued");
  await page.follow(runs[2].id.slice(-6));
  await page.sees("Queued for repo, 1 ahead");
  await runs[0].cancel();
  await page.sees("Queued for repo, next in line");
});
