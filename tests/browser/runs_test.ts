import { expect } from "expect";
import { Rayline, Worker, workflow } from "../../dist/sdk.js";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { task, waitFor } from "../support/steps.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const after = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;

test("a run is started from its form, followed live, and read in its graph and journal", async (serve) => {
  const { project, page } = await serve(flow("build", {
    "START.sh": `echo "compiling $RAYMOND_INPUT"; ${after("one")}; echo linking; ${after("two")}
      echo '<goto>DONE</goto>'`,
    "DONE.sh": "echo '<result>all built</result>'",
  }));
  await page.visit("/workflows");
  await page.getByLabel("Input").fill("v2");
  await page.push("Start run");

  await page.sees("Running main/START.sh");
  await page.sees("compiling v2", ".transcript");
  project.write({ one: "" });
  await page.sees(/^compiling v2\nlinking$/, ".transcript");
  project.write({ two: "" });
  await page.hasStatus("Succeeded");
  await page.sees("all built", ".attention");

  await page.follow("Graph");
  await page.getByRole("button", { name: "START" }).click();
  await page.sees("main/START.sh[0]", ".inspector");
  expect(await page.locator(".edge.taken").count()).toBe(2);
  const downloading = page.waitForEvent("download");
  await page.push("Full output");
  expect(await Deno.readTextFile(await (await downloading).path())).toContain(
    "compiling v2\nlinking",
  );

  await page.follow("Journal");
  await page.sees("run_ended");
  await page.keyboard.press("/");
  await page.keyboard.type("transition_occurred");
  await page.sees("2 matches");
  await page.getByRole("option").first().click();
  await page.sees('"DONE.sh"', ".inspector");
});

test("a new run waits behind a button; then its wait is signalled and it is cancelled", async (serve) => {
  const { daemon, page, steps } = await serve();
  await page.visit("/runs");
  await page.sees("No runs yet");
  await steps.define("order", [
    { id: "breathe", kind: "sleep", ms: 0 },
    waitFor("payment", { event: "paid" }),
    task("ship"),
  ]);
  await steps.start("order");
  await page.sees('Waiting for the event "paid"');
  const run = await steps.start("order");
  await page.sees("1 new run");
  expect(await page.locator("tbody tr").count()).toBe(1);
  await page.push("1 new run");
  await page.follow(run.id.slice(-6));

  await page.getByRole("treeitem", { name: "Succeeded breathe" }).waitFor();
  await page.getByLabel("Payload").fill("{amount");
  await page.push("Signal");
  await page.sees("This is not JSON");
  await page.getByLabel("Payload").fill('{"amount": 1.5, "id": 1234567890123456789}');
  await page.push("Signal");
  await page.hasStatus("No worker");
  expect(await (await daemon.send(`/v1/api${run.path}`)).text())
    .toContain('"output":{"amount":1.5,"id":1234567890123456789}');
  await page.getByRole("treeitem", { name: /^Succeeded (?!breathe)/ }).first().click();
  await page.sees('"id": 1234567890123456789');

  await page.push("Cancel");
  await page.push("Cancel run");
  await page.hasStatus("Cancelled");
  await page.visit("/runs?status=cancelled");
  await page.sees(run.id.slice(-6), "tbody");
  expect(await page.locator("tbody tr").count()).toBe(1);
  await page.visit("/runs?status=failed");
  await page.sees("No runs match");
});

test("a failure shows its error and its cause, and leads to its trace and back", async (serve) => {
  const { daemon, page, steps } = await serve();
  const run = await steps.begin([
    task("look_up"),
    task("mail", { input: "${steps.look_up.output.to}" }),
  ]);
  await (await steps.lease()).complete({ to: "" }, {
    usage: { model: "gpt-4o", input_tokens: 100_000 },
  });
  await (await steps.lease()).fail("fatal", { message: "nobody to write to" });
  await run.ended();

  await page.visit(`/runs/${run.id}`);
  await page.sees("nobody to write to", ".inspector");
  await page.sees("empty string", ".cause");
  await page.getByRole("tree").press("ArrowUp");
  await page.sees("$0.25", ".inspector");

  await daemon.get(`/v1/api/traces/${run.first.trace_id}`);
  await steps.post("/scores", {
    trace_id: run.first.trace_id,
    scorer_id: "politeness",
    value: 0.4,
  });
  await page.follow("Traces");
  await page.getByLabel("Search traces").fill("nowhere");
  await page.sees("No traces match");
  await page.goBack();
  await page.getByRole("link", { name: "Trace", exact: true }).click();
  await page.sees("politeness", ".inspector");
  await page.getByRole("treeitem", { name: /look_up.*100K tokens.*\$0\.25/ }).waitFor();
  await page.getByRole("link", { name: "Run", exact: true }).click();
  await page.hasStatus("Failed");
});

test("a long run draws a screenful, and pages and filters on the daemon", async (serve) => {
  const { page, steps } = await serve();
  const fanOut = {
    id: "each",
    kind: "foreach",
    over: "input",
    max_items: 700,
    body: task("item", { on_error: "continue" }),
  };
  const run = await steps.begin([fanOut], Array(700).fill(0));
  await page.visit(`/runs/${run.id}`);
  await page.sees("The last 600 of 700");
  await page.push("Show earlier");
  await page.sees("700 steps");

  await (await steps.lease()).fail("fatal");
  await page.sees("700 steps, 1 failed");
  await page.getByRole("treeitem").locator(".twisty").click();
  await page.sees("each[1]");
  expect(await page.getByRole("treeitem").count()).toBeLessThan(60);
  await page.getByLabel("Errors only").check();
  await page.sees("each[0]", "[role=tree]");
  expect(await page.getByRole("treeitem").count()).toBe(2);
});

test("a prompt's transcript shows what the model says and does, as it happens", async (serve) => {
  const mayFinish = Promise.withResolvers();
  await using model = startMockModel(({ followsToolCall }) =>
    followsToolCall
      ? mayFinish.promise
      : { text: "I will **look** first.", tool: "Bash", input: { command: "touch seen" } }
  );
  using home = createFolder();
  const { daemon, page } = await serve({
    ...flow("agent", { "START.md": "Have a look" }),
    ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false",
  }, { env: await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] }) });
  const run = await daemon.start("agent");
  await page.visit(`/runs/${run.id}?tab=transcript`);

  await page.sees("touch seen", ".transcript summary");
  mayFinish.resolve("Nothing is amiss. <result>fine</result>");
  await page.hasStatus("Succeeded");
  await page.sees("Nothing is amiss");
  expect(await page.locator(".transcript .prose").allTextContents())
    .toEqual(["I will look first.", "Nothing is amiss. <result>fine</result>"]);
});

test("a broken workflow shows its error until it is mended and rescanned", async (serve) => {
  const { project, page } = await serve(
    flow("typo", { "START.sh": "echo '<result/>'" }, "name: [Typo"),
  );
  await page.visit("/workflows/typo");
  await page.sees("workflow.yaml", ".notice code");

  project.write({ "typo/workflow.yaml": "name: Mended" });
  await page.push("Rescan");

  await page.sees("Mended", ".title");
  await page.sees("START", ".graph .node-name");
});

test("a choice is picked, a failure retried, and a state's wait signalled", async (serve) => {
  const { project, daemon, page } = await serve(flow("ship", {
    "START.sh": `echo '<ask choices="ship:SHIP,hold:START">Ready?</ask>'`,
    "SHIP.sh":
      `echo "$RAYMOND_INPUT" > answer; [ -e mended ] || exit 3; echo '<wait event="live">DONE</wait>'`,
    "DONE.sh": "echo '<result>shipped</result>'",
  }));
  const run = await daemon.start("ship");
  await page.visit(`/runs/${run.id}`);
  await page.getByLabel("Comment").fill("but gently");
  await page.push("ship");
  await page.sees("exit code 3", ".attention");
  expect(project.read("answer")).toContain("but gently");

  project.write({ mended: "" });
  await page.push("Retry");
  await page.push("Retry run");
  await page.push("Signal");

  await page.sees("shipped", ".attention");
  await page.getByRole("treeitem", { name: "Succeeded SHIP.sh 2 attempts" }).waitFor();
});

test("retrying a step that may have had its effect takes a second consent", async (serve) => {
  const { page, steps } = await serve();
  const run = await steps.begin([task("charge", { effect: "at_most_once" })]);
  await (await steps.lease()).start();
  await run.cancel();
  await page.visit(`/runs/${run.id}`);

  await page.push("Retry");
  await page.push("Retry run");
  await page.sees("charge", "dialog [role=alert]");
  expect((await run.read()).status).toBe("cancelled");
  await page.push("Run that step again");

  await page.hasStatus("Queued");
});

test("a run that stopped at a step which may have been renamed goes on by consent", async (serve) => {
  const { page, daemon } = await serve();
  const ray = new Rayline({ endpoint: daemon.url });
  let name = "pay";
  const worker = new Worker(ray).register(workflow({ id: "refund" }, async (ctx) => {
    await ctx.step(name, () => void (name = "charge"), { effect: "at_most_once" });
    await ctx.sleep("rest", { ms: 1 });
  }));
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => worker.stop());
  await worker.start();
  const { runId } = await ray.runs.start({ definitionId: "refund" });
  await page.visit(`/runs/${runId}`);

  await page.push("Retry");
  await page.sees("its effect will happen twice", "dialog");
  await page.push("They are different steps");

  await page.hasStatus("Succeeded");
});
