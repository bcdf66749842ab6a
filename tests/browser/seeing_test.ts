import { expect } from "expect";
import { task, waitFor } from "../support/steps.ts";
import { browserTests } from "./stories.ts";

const test = browserTests();

test("titled runs are retried and deleted together, and their spend stays", async (serve) => {
  const config = '[limit.team]\nusd = "5/day"\ntimezone = "UTC"\nworkflows = ["*"]\n';
  const { page, steps, project } = await serve({ ".raymond/config.toml": config });
  const title = "#${input.number} ${input.name}";
  await steps.define("triage", { title, steps: [task("a", { effect: "at_most_once" })] });
  await steps.define("idle", [waitFor("go")]);
  const begun = await steps.start("triage", { input: { number: 1, name: "<b>Crash</b>" } });
  const lease = await steps.lease();
  await lease.start();
  await steps.start("triage", { input: { number: 2, name: "Typo" } });
  const idle = await steps.start("idle");

  const cancel = (...more) => project.ray("runs", "cancel", "--workflow", "triage", ...more);
  expect(await cancel()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/would cancel.*#2 Typo/),
  });
  expect((await begun.read()).status).toBe("running");
  expect(await cancel("--yes")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("2 cancelled"),
  });
  await lease.complete(1, { usage: { model: "gpt-4o", output_tokens: 150_000 } });

  await page.visit("/runs?status=cancelled");
  await page.sees("#1 <b>Crash</b>");
  await page.push("Retry all");
  await page.sees("its outcome is unknown", "dialog");
  await page.push("Retry 1 run");
  await page.sees("1 run retried, 1 refused.", "dialog");
  await page.push("Done");
  await page.push("Delete all");
  await page.push("Delete 1 run");
  await page.push("Done");
  await page.sees("No runs match");

  await idle.cancel();
  await page.visit(`/runs/${idle.id}`);
  await page.push("Delete");
  await page.push("Delete run");
  await page.sees("#2 Typo");
  expect((await steps.get("/runs")).body.runs.map((run) => run.title)).toEqual(["#2 Typo"]);

  await page.follow("Spend");
  await page.getByRole("img", { name: /each of 30 days.*highest was \$1\.50/ }).waitFor();
  await page.sees("team: $5.00 a day");
  await page.getByRole("row", { name: "gpt-4o 100% $1.50" }).waitFor();
  expect((await project.ray("runs", "cost", "--since", "7d")).stdout).toMatch(
    /^triage +\$1\.5000$/m,
  );
});
