import { expect } from "expect";
import { task } from "../support/steps.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("the list of traces follows runs and scores, and a new trace waits behind a button", async (serve) => {
  const { page, steps } = await serve();
  await page.visit("/traces");
  await page.sees("No traces yet");
  await page.sees("Live");

  const run = await steps.begin([task("a")]);
  await page.sees("Running", "tbody");
  await (await steps.lease()).fail("fatal");
  await steps.begin([]);
  await page.sees("1 new trace");
  await page.sees("Error", "tbody");
  expect(await page.locator("tbody tr").count()).toBe(1);

  await page.push("1 new trace");
  await page.sees("OK", "tbody");
  await steps.post("/scores", { trace_id: run.first.trace_id, scorer_id: "tact", value: 1 });
  await page.sees("tact", "tbody");
});

test("a parent's row, a workflow's counts and a run of a new project are all live", async (serve) => {
  const { page, steps } = await serve();
  await steps.define("kid", [task("first"), task("second")]);
  await steps.begin([{ id: "call", kind: "subworkflow", definition: "kid" }]);
  await page.visit("/runs?workflow=flow");
  await page.sees("Live");
  await page.sees(/In kid: .*first/);

  await (await steps.lease()).complete();
  await page.sees(/In kid: .*second/);
  await (await steps.lease()).complete();
  await page.sees("Succeeded", "nav.chips");

  await steps.post("/definitions?project=shop", { id: "restock", body: { steps: [task("a")] } });
  const run = await steps.start("restock", { project: "shop" });
  await page.visit(`/runs/${run.id}`);
  await page.getByLabel("Project").waitFor();
  await run.cancel();
  await page.hasStatus("Cancelled");
});

test("the list of workflows follows what others register and write", async (serve) => {
  const { project, page, steps } = await serve();
  await page.visit("/workflows");
  await page.sees("No workflows yet");
  await page.sees("Live");

  await steps.define("order", [task("pack")]);
  await page.sees("pack", ".graph");
  await steps.define("order", [task("ship")]);
  await page.sees("ship", ".graph");
  project.write(flow("typo", { "START.sh": "" }, "name: [Typo"));
  await page.sees("Broken");
  await steps.post("/definitions?project=shop", { id: "restock", body: { steps: [] } });
  await page.getByLabel("Project").waitFor();
});

test("a run that is deleted elsewhere leaves the list", async (serve) => {
  const { project, daemon, page } = await serve();
  project.write(flow("brief", { "START.sh": "echo '<result>ok</result>'" }));
  await daemon.post("/workflows/rescan");
  const run = await daemon.start("brief");
  await run.ended();
  await page.visit("/runs");
  await page.sees("Live");
  await page.sees("brief", "tbody");

  await daemon.send(run.path, { method: "DELETE" });
  await page.sees("No runs yet");
});
