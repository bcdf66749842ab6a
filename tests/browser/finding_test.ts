import { expect } from "expect";
import { task, waitFor } from "../support/steps.ts";
import { span, traceId } from "../traces/lab.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const DONE = { "START.sh": "echo '<result>done</result>'" };
const PHONE = { width: 360, height: 740 };

const rowsOf = (page) => page.locator("tbody tr");

async function search(page, text, shown) {
  const replied = page.waitForResponse((reply) =>
    new URL(reply.url()).searchParams.get("q") === text
  );
  await page.getByRole("searchbox").fill(text);
  await replied;
  await page.sees(shown, "main");
}

test("runs and traces are found by what a person knows, and a list is found as it was left", async (serve) => {
  const { daemon, page, steps } = await serve();
  await steps.define("order", [task("pack")]);
  const runs = await Promise.all(
    Array.from({ length: 60 }, (_, n) => steps.start("order", { input: { buyer: `Émile-${n}.` } })),
  );
  const shortId = runs[7].id.slice(-6);

  await page.visit("/runs");
  await search(page, "émile-7.", shortId);
  expect(await rowsOf(page).count()).toBe(1);
  await search(page, "nobody", "No runs match");
  await search(page, shortId, shortId);
  await page.visit(`/runs/${shortId}?tab=details`);
  await page.sees("Émile-7.");
  expect(page.url()).toContain(`#/runs/${runs[7].id}?tab=details`);
  await page.visit("/runs/zzzzzz");
  await page.sees("No runs match");

  const leaveAndReturn = async (goBack) => {
    await page.visit("/runs?status=running&workflow=order");
    const row = rowsOf(page).nth(45).getByRole("link");
    await row.scrollIntoViewIfNeeded();
    const { y } = await row.boundingBox();
    await row.click();
    await page.sees("Timeline");
    await goBack();
    await row.and(page.locator(":focus")).waitFor();
    expect(page.url()).toContain("#/runs?status=running&workflow=order");
    expect((await row.boundingBox()).y).toBe(y);
  };
  await leaveAndReturn(() => page.locator(".crumb").click());
  await page.setViewportSize(PHONE);
  await leaveAndReturn(() => page.goBack());
  await page.setViewportSize({ width: 1440, height: 900 });

  const error = { message: "The quota is exhausted" };
  await daemon.post("/v1/ingest", {
    spans: [
      span(0xabcdef, 1, { name: "refund", status: "error", error, input: "请处理退款申请" }),
      span(2, 2, { name: "orphan", model: "claude-sonnet-4", status: "unset", end_time: null }),
    ],
  });
  await page.visit("/traces");
  for (const text of ["exhaus", "退款", traceId(0xabcdef)]) {
    await search(page, text, "refund");
    expect(await rowsOf(page).count()).toBe(1);
  }
  await search(page, "sonnet", "orphan");
  await page.follow("orphan");
  await page.hasStatus("Running");
  await daemon.post("/v1/ingest", {
    spans: [span(2, 2, { name: "orphan", model: "claude-sonnet-4" })],
  });
  await page.hasStatus("Partial");
  await page.sees("their root has not arrived");
  await page.locator(".crumb").click();
  await page.sees("Partial", "tbody");
  expect(await page.getByRole("searchbox").inputValue()).toBe("sonnet");
});

test("the workflows say what is broken, what was skipped, and what each schedule did", async (serve) => {
  const schedule = (workflow, cron, timezone = "UTC") =>
    `[[schedule]]\nworkflow = "${workflow}"\ncron = "${cron}"\ntimezone = "${timezone}"\n`;
  const { page, steps } = await serve({
    ...flow("review", { ...DONE, "BAD.md": "---\nmodel: a\nmodel: b\n---" }),
    ...flow("needy", DONE, "input: { mode: required }"),
    ...flow("yearly", DONE),
    "forgotten/START.sh": DONE["START.sh"],
    ".raymond/config.toml": schedule("needy", "* * * * * *") + schedule("slow", "* * * * * *") +
      schedule("yearly", "30 9 2 3 *", "Asia/Tokyo"),
  }, { tab: { timezoneId: "America/Chicago" } });

  await page.visit("/workflows/review");
  await page.sees('BAD.md:3 "model" is given twice', ".pane-detail .notice");
  expect(await page.locator(".item", { hasText: "review" }).count()).toBe(1);
  await page.getByText("1 folder skipped").click();
  await page.sees("It has no workflow.yaml", ".skipped-folders");

  await page.follow("yearly");
  await page.sees(/next on Mar 2, \d+, 9:30\sAM \(Asia\/Tokyo\)/);
  await page.follow("needy");
  await page.sees(/times in a row\. The run due on .* could not start: .*input/);
  await page.sees("Schedule fails", ".item[aria-current=true]");
  await page.follow("slow");
  await page.sees("no root holds it");
  await steps.define("slow", [waitFor("approval")]);
  await page.sees("was skipped");
  await page.follow("the last run");
  await page.hasStatus("Waiting");
});
