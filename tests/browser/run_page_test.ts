// A run's page tells the truth, however large the run is and however it ended.

import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { task } from "../support/steps.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const row = (page, name) => page.getByRole("treeitem", { name });
const inspects = (page, key) => page.sees(key, ".inspector h2");

test(
  "a failure in a fan-out, a parallel or a child run is counted, opened and linked",
  async (serve, step) => {
    const { page, steps } = await serve();
    await step("a foreach of 1,000", async () => {
      const each = {
        id: "each",
        kind: "foreach",
        over: "input",
        max_items: 1000,
        concurrency: 200,
      };
      const run = await steps.begin([{ ...each, body: task("item") }], Array(1000).fill(0));
      const leases = [
        await steps.lease(),
        ...await steps.claim(),
        ...await steps.claim({ max: 37 }),
      ];
      await Promise.all(
        leases.slice(0, 137).map((one) =>
          one.complete(1, { usage: { model: "gpt-4o", input_tokens: 4000 } })
        ),
      );
      await page.visit(`/runs/${run.id}`);
      await row(page, /Running each 1,000 steps, 863 unfinished \$1\.37/).waitFor();

      await leases[137].fail("fatal", { message: "bad row" });
      await row(page, /Failed each 1,000 steps, 1 failed, 862 cancelled \$1\.37/).waitFor();
      await inspects(page, "each[137]");
      await page.getByLabel("Errors only").check();
      await row(page, "Failed each[137] bad row").waitFor();
      expect(await page.getByRole("treeitem").count()).toBe(2);
      await page.visit(`/runs/${run.id}?tab=graph&step=each[5]`);
      await inspects(page, "each[5]");
      await page.getByRole("button", { name: "1 of 1,000 failed" }).click();
      await inspects(page, "each[137]");
    });

    await step("a parallel in a child run", async () => {
      // The branch that is passed over fails first, and comes later in the list.
      const branches = [task("a"), task("b", { on_error: "continue" }), task("c")];
      await steps.define("kid", [{ id: "all", kind: "parallel", branches }]);
      const parent = await steps.begin([{ id: "call", kind: "subworkflow", definition: "kid" }]);
      const [a, b] = await steps.claim();
      await b.fail("fatal", { message: "no matter" });
      await a.fail("fatal", { message: "the cause" });
      await page.visit(`/runs/${parent.id}`);
      await inspects(page, "all/a");
      await page.sees("In the child run kid", ".inspector");
      await page.follow("Show a in kid");
      await page.sees("kid", ".title");
      await row(page, "Failed all 3 steps, 2 failed, 1 cancelled").waitFor();
      await page.sees("the cause", ".inspector");

      await page.visit(`/runs/${parent.id}?q=kid`);
      await row(page, "Failed call ↳ kid").waitFor();
    });
  },
);

test("a state run's page names the right state, agent and output", async (serve, step) => {
  const { daemon, page } = await serve({
    ...flow("caller", {
      "START.sh": `echo '<call-workflow return="DONE">../callee</call-workflow>'`,
      "DONE.sh": "echo '<result>ok</result>'",
    }),
    ...flow("callee", { "START.sh": "echo broken >&2; exit 3" }),
    ...flow("slow", { "START.sh": "echo 'half way'; sleep 600" }),
    ...flow("loop", {
      "START.sh": `n=$((RAYMOND_INPUT + 1))
        if [ $n -lt 16 ]; then echo "<goto input='$n'>START</goto>"; else echo '<ask next="START">More?</ask>'; fi`,
    }),
    ...flow("crowd", {
      "START.sh": `for n in $(seq 210); do echo "<fork next='END' input='$n'>WORK</fork>"; done`,
      "WORK.sh":
        `echo "item $RAYMOND_INPUT"; [ $RAYMOND_INPUT != 205 ] && echo '<result>ok</result>'`,
      "END.sh": "echo '<result>ok</result>'",
    }),
    ...flow("torn", {
      "START.sh": `echo '<fork next="ASK">STUCK</fork>'`,
      "ASK.sh": `echo '<ask next="ASK">Go on?</ask>'`,
      "STUCK.sh": `echo '<call-workflow return="ASK">../nowhere</call-workflow>'`,
    }),
  });
  const [caller, slow, loop, torn, crowd] = await Promise.all(
    ["caller", "slow", "loop", "torn", "crowd"].map((id) => daemon.start(id)),
  );

  await step("the graph blames the workflow that was called", async () => {
    await page.visit(`/runs/${caller.id}?tab=graph`);
    await page.sees("Failed", ".node:has-text('../callee')[aria-pressed=true]");
    await page.sees("Succeeded", ".node:has-text('START')");
    await page.sees("exit code 3", ".inspector");
    await page.follow("Show START.sh");
    await row(page, /Failed START.sh \(2\) in ..\/callee/).waitFor();
  });

  await step("a deleted run's page says so", async () => {
    await daemon.send(caller.path, { method: "DELETE" });
    await page.sees("There is no such run");
    expect(await page.getByRole("button", { name: "Retry" }).count()).toBe(0);
  });

  await step("a cancelled script keeps its output", async () => {
    await page.visit(`/runs/${slow.id}`);
    await page.sees("half way", ".transcript");
    await slow.cancel();
    await page.sees(/half way\s*It was cut off here/, ".inspector");
    await page.follow("Transcript");
    await page.sees("half way", ".transcript-page");
  });

  await step("a step is found by the name that is shown", async () => {
    await loop.nextAsk();
    await page.visit(`/runs/${loop.id}`);
    await page.getByLabel("Find a step").fill("start.sh (16)");
    await row(page, "START.sh (15)").waitFor({ state: "detached" });
    await row(page, "Needs you START.sh (16) ask").waitFor();
    expect(await page.getByRole("treeitem").count()).toBe(2);
  });

  await step("a paused agent shows while another asks", async () => {
    await page.visit("/runs?workflow=torn");
    await page.sees(/An agent is paused.*Go on\?/, "tbody");
    await page.visit(`/runs/${torn.id}`);
    await page.sees("main_stuck1 is paused at STUCK.sh", ".present");
    await page.sees("Retry", ".head");
    await page.follow("Show STUCK.sh");
    await page.sees("cannot enter", ".inspector");
  });

  await step("the picker has the failed agent, and finds any other", async () => {
    await crowd.ended();
    await page.visit(`/runs/${crowd.id}?tab=transcript`);
    await page.sees("item 205", ".transcript");
    await page.sees("200 of 211 listed");
    expect(await page.getByLabel("Agent", { exact: true }).locator("option").first().innerText())
      .toBe("main_work205 · Failed");
    await page.getByLabel("Find an agent").fill("work7");
    await page.getByLabel("Agent", { exact: true }).selectOption("main_work7");
    await page.sees("item 7", ".transcript");
  });
});

test("Claude Code's tool results, ask and cost reach the page as they happen", async (serve) => {
  const bash = (command) => ({ tool: "Bash", input: { command } });
  const mayAsk = Promise.withResolvers();
  const mayWork = Promise.withResolvers();
  const replies = [
    mayWork.promise,
    bash("ls no-such-file"),
    mayAsk.promise,
    bash("touch again"),
    { hang: true },
  ];
  await using model = startMockModel(() => replies.shift());
  using home = createFolder();
  const { daemon, page } = await serve({
    ...flow("agent", { "START.md": "Have a look", "MEND.md": "The answer was: {{input}}" }),
    ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false",
  }, { env: await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)", "Bash(ls:*)"] }) });
  const run = await daemon.start("agent");
  await page.visit(`/runs/${run.id}`);
  await page.sees("Running main/START.md");

  mayWork.resolve(bash("touch seen"));
  await page.sees("Succeeded", "summary:has-text('touch seen')");
  await page.locator("summary:has-text('no-such-file')").getByText("Failed").click();
  await page.sees("No such file", ".transcript details");
  // The turn is still open, so this cost has come from its stream.
  await page.sees("$0.0060 of", ".head");
  await row(page, /Running START.md \$0\.006/).waitFor();

  mayAsk.resolve('<ask next="MEND">Shall I mend it?</ask>');
  await page.sees("Shall I mend it?", ".attention");
  await page.sees("$0.0090 of", ".head");
  await page.getByLabel("Your answer").fill("yes, gently");
  await page.push("Send");
  expect((await model.request(3)).lastUserText).toContain("The answer was: yes, gently");

  await model.request(4);
  await run.cancel();
  await row(page, /Cancelled MEND.md \$0\.003/).waitFor();
  await page.sees("$0.012 of", ".head");
});
