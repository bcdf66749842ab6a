// A start or a retry happens once, as it was typed, or is refused in plain words.

import { expect } from "expect";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { browserTests, flow, loseReplies } from "./stories.ts";

const test = browserTests();

const FILES = {
  ...flow("plain", { "START.sh": `echo '<ask next="START">Well?</ask>'` }),
  ...flow("push", { "START.sh": "echo 'refused: resume or retry with --force' >&2; exit 1" }),
  ...flow(
    "once",
    { "START.sh": "echo ran >> ran; kill -9 $$" },
    "state_options: { START: { effect: at_most_once } }",
  ),
};

const runsOf = async (steps, id) => (await steps.get(`/runs?definition_id=${id}`)).body.runs;

test("starts and retries", async (serve, step) => {
  const { project, daemon, page, steps } = await serve(FILES, {
    tab: { viewport: { width: 360, height: 740 } },
  });
  const schema = {
    type: "object",
    required: ["count"],
    properties: { count: { type: "integer" } },
  };
  await steps.define("job", [task("work")]);
  await steps.define("typed", { input_schema: schema, steps: [task("work")] });
  const budget = page.getByLabel(/budget in USD/i);
  const toggleOptions = () => page.getByText("Options").click();

  for (const id of ["plain", "job"]) {
    await step(`Start after a lost reply finds the first run of ${id}`, async () => {
      await page.visit(`/workflows/${id}`);
      const mend = await loseReplies(page, "**/runs");
      await page.push("Start run");
      await page.sees("The daemon did not reply");
      await mend();
      await page.reload();
      await page.push("Start run");
      await page.waitForURL(/#\/runs\//);
      expect((await runsOf(steps, id)).map((run) => run.run_id)).toEqual([
        page.url().split("/").at(-1),
      ]);
    });

    await step(`a budget for ${id} is taken as typed, or refused in words`, async () => {
      await page.visit(`/workflows/${id}`);
      await toggleOptions();
      for (const typed of ["0", "0,50", "-1"]) {
        await budget.fill(typed);
        await toggleOptions();
        await page.push("Start run");
        await page.sees("Type an amount above 0", ".options");
      }
      await budget.fill("0.75");
      await page.reload();
      await page.push("Start run");
      await page.sees("of $0.75", ".head");
      expect(await runsOf(steps, id)).toHaveLength(2);
    });
  }

  await step("on a phone, the header's buttons have words", async () => {
    for (const word of ["Trace", "Cancel"]) {
      const { width } = await page.locator(".head .actions").getByText(word).boundingBox();
      expect(width).toBeGreaterThan(20);
    }
    expect(await page.locator(".run").evaluate((run) => run.scrollWidth)).toBeLessThanOrEqual(360);
  });

  await step("a used idempotency key starts nothing, and says so", async () => {
    await steps.start("plain", { idempotency_key: "once" });
    await page.visit("/workflows/job");
    await toggleOptions();
    await page.getByLabel("Idempotency key").fill("once");
    await page.push("Start run");
    await page.sees(/Nothing new was started.* made plain/);
    expect(page.url()).toContain("/workflows/job");
  });

  await step("a refused input is explained in plain words", async () => {
    await page.visit("/workflows/typed");
    await page.sees("typed", ".title");
    for (
      const [typed, message] of [
        ["{}", "input.count is required"],
        ['{"count": "1"}', "input.count must be a whole number"],
        ["{count}", "This is not JSON at line 1, column 2. Names and text need"],
      ]
    ) {
      await page.getByLabel("Input").fill(typed);
      await page.push("Start run");
      await page.sees(message);
    }
  });

  await step("so is a refused option or filter", async () => {
    await page.visit("/workflows/job");
    await page.getByLabel("Idempotency key").fill("k".repeat(5000));
    await page.push("Start run");
    await page.sees("must be at most 4096 characters long", ".options");
    await page.visit(`/runs?q=${"x".repeat(201)}`);
    await page.sees("must be at most 200 characters long");
    await page.visit("/runs?status=done");
    await page.sees("must be one of running, succeeded");
  });

  await step("what a script printed is not reworded as advice", async () => {
    await page.visit(`/runs/${(await daemon.start("push")).id}`);
    await page.sees("refused: resume or retry with --force", ".fault");
  });

  await step("a risky retry names no flag, and Enter does not consent to it", async () => {
    const run = await daemon.start("once");
    await page.visit(`/runs/${run.id}`);
    await page.sees("retry it and confirm", ".attention");
    await page.push("Retry");
    await budget.fill("0,50");
    await page.push("Retry run");
    await page.sees("Type an amount above 0", "dialog");
    await budget.fill("0.50");
    for (const key of ["Enter", "Control+Enter"]) {
      const replied = page.waitForResponse("**/retry");
      await budget.press(key);
      expect((await replied).ok()).toBe(false);
      await page.sees("confirm below", "dialog");
    }
    expect(await page.locator("body").innerText()).not.toMatch(/force/);
    await page.push("Run that step again");
    await until(() => project.lines("ran").length === 2);
  });
});
