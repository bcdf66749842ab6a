import { expect } from "expect";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("the inspector forks a run at a step, with consent, and the two runs link to each other", async (serve) => {
  const { daemon, page } = await serve(flow("order", {
    "START.sh": `echo '<goto input="one">PAY</goto>'`,
    "PAY.sh": 'echo "<result>paid $RAYMOND_INPUT</result>"',
  }, "state_options: { PAY: { effect: at_most_once } }"));
  const run = await daemon.start("order");
  await run.ended();
  await page.visit(`/runs/${run.id}`);
  await page.getByRole("treeitem", { name: /PAY/ }).click();

  await page.push("Fork from here");
  await page.getByLabel("New input for the step").fill("two");
  await page.push("Fork run");
  await page.sees("main/PAY.sh[0]", "[role=alert]");
  await page.push("Run those steps again");

  await page.sees("paid two");
  await page.sees("had no workspace");
  const forkUrl = page.url();
  await page.follow(run.id.slice(-6));
  await page.sees("paid one");
  await page.locator(".notice", { hasText: "Forks:" }).getByRole("link").click();
  await page.sees("paid two");
  expect(page.url()).toBe(forkUrl);
});
