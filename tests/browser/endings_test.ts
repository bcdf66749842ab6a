import { expect } from "expect";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const FILES = flow("ship", {
  "START.sh": `echo push >> pushes; sleep 600; echo '<goto>OPEN</goto>'`,
  "OPEN.sh": 'echo "<result>opened $RAYMOND_INPUT</result>"',
  "CLEAN.sh": "touch cleaning; while [ ! -e go ]; do sleep 0.01; done; echo no such lock; exit 1",
}, "finally: CLEAN\nstate_options: { START: { effect: at_most_once } }");

test("endings", async (serve, step) => {
  const { project, daemon, page, steps } = await serve(FILES);

  await step("a cancelled run cleans up, until a person stops that", async () => {
    const run = await daemon.start("ship");
    await until(() => project.has("pushes"));
    await page.visit(`/runs/${run.id}`);
    await page.push("Cancel");
    await page.push("Cancel run");
    await page.sees("Cleaning up, and will end as cancelled");
    await until(() => project.has("cleaning"));
    await page.push("Stop clean-up");
    await page.push("Stop it now");
    await page.sees("Its clean-up was stopped");
  });

  await step("the inspector goes on to the next state, and a failed clean-up shows", async () => {
    project.write({ go: "" });
    await page.getByRole("treeitem", { name: /CLEAN/ }).click();
    await page.sees("finally/CLEAN.sh[0]");
    expect(await page.getByRole("button", { name: "Fork from here" }).count()).toBe(0);
    await page.getByRole("treeitem", { name: /START/ }).click();
    await page.sees("Nothing was recorded before it stopped");
    await page.push("It happened, go on");
    expect(await page.getByLabel("Go on to").inputValue()).toBe("OPEN.sh");
    await page.getByLabel("Input for that state").fill("abc");
    await page.push("Go on");
    await page.sees("opened abc");
    await page.sees("no such lock");
    expect(project.lines("pushes")).toHaveLength(1);
  });

  await step("the inspector records a step's output", async () => {
    const run = await steps.begin({ steps: [task("pay")], output: "${steps.pay.output.id}" });
    await (await steps.lease()).fail("fatal");
    await page.visit(`/runs/${run.id}?step=pay`);
    await page.push("It happened, go on");
    await page.getByLabel("Its output, as JSON").fill('{"id": "ch_42"}');
    await page.push("Go on");
    await page.sees("Succeeded");
    expect((await run.read()).output).toBe("ch_42");
  });

  await step("a move shows what it would change first", async () => {
    const run = await steps.begin([task("pay")]);
    await steps.define("flow", [task("charge")]);
    await page.visit(`/runs/${run.id}`);
    await page.push("Move");
    await page.sees('it is at "pay"', "[role=alert]");
    await page.push("Close");

    const { version } = await steps.define("flow", [task("pay"), task("thank")]);
    await page.push("Move");
    await page.sees("Changed: thank");
    await page.push("Move run");
    await until(async () => (await run.read()).definition_version === version);
  });
});
