// An answer or a signal lands where it was aimed, once, and the page says what became of it.

import { utimesSync } from "node:fs";
import { join } from "node:path";
import { expect } from "expect";
import { waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { browserTests, flow, loseReplies } from "./stories.ts";

const test = browserTests();

const says = (tag) => `echo '${tag}'`;
const ENDS_WITH_INPUT = `cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"; ${says("<result></result>")}`;

/** Asks what the run's input says, and ends with the answer. */
const asking = (id, attributes = 'next="DONE"') =>
  flow(id, {
    "START.sh": `echo draft > "$RAYMOND_TASK_FOLDER/report.txt"
      cat "$RAY_INPUT_FILE" > "$RAY_OUTPUT"; ${says(`<ask ${attributes}></ask>`)}`,
    "DONE.sh": ENDS_WITH_INPUT,
  });

const FILES = {
  ...asking("plain"),
  ...asking("choice", 'choices="yes:DONE,no:DONE"'),
  ...asking("files", 'next="DONE" upload_bucket="true" display_files="report.txt"'),
  ...flow("two-asks", {
    "START.sh": says('<ask choices="yes:SECOND,no:SECOND">Run the tests?</ask>'),
    "SECOND.sh": says('<ask choices="yes:DONE,no:DONE">Drop the database?</ask>'),
    "DONE.sh": ENDS_WITH_INPUT,
  }),
  ...flow("hasty", {
    "START.sh": says('<ask next="DONE" timeout="2s">Quick?</ask>'),
    "DONE.sh": ENDS_WITH_INPUT,
  }),
};

const settled = async (daemon, run) => (await daemon.get(`${run.path}/resolved-inputs`)).body;

/** Holds the page's POST to `url` back until `rival` has had its turn. */
function loseRace(page, url, rival) {
  let hasRaced = false;
  return page.route(url, async (route) => {
    if (hasRaced || route.request().method() !== "POST") return await route.fallback();
    hasRaced = true;
    await rival();
    await route.continue();
  });
}

/** Taps a button, and then its namesake in the very instant that `nextText` appears. */
async function doubleTap(page, name, nextText) {
  await page.evaluate(([name, nextText]) => {
    const area = document.querySelector("main");
    globalThis.secondTap = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        const form = [...area.querySelectorAll(".ask, .signal")]
          .find(({ textContent }) => textContent.includes(nextText));
        if (!form) return;
        observer.disconnect();
        setTimeout(() =>
          resolve(
            [...form.querySelectorAll("button")].find((one) => one.innerText === name).click(),
          )
        );
      });
      observer.observe(area, { childList: true, subtree: true, characterData: true });
    });
  }, [name, nextText]);
  await page.push(name);
  await page.evaluate(() => globalThis.secondTap);
}

test("answers", async (serve, step) => {
  const { project, daemon, page, steps } = await serve(FILES);
  const open = async (id, input = "Well?", where = "runs") => {
    const run = await daemon.start(id, { input });
    const { ask_id: askId } = await run.nextAsk();
    await page.visit(where === "runs" ? `/runs/${run.id}` : `/inbox/${run.id}/${askId}`);
    return run;
  };

  await step("a double tap does not answer the next ask", async () => {
    const run = await open("two-asks");
    await page.sees("Run the tests?", ".ask");
    await doubleTap(page, "yes", "Drop the database?");
    await page.push("no");
    await run.ended();
    expect((await settled(daemon, run)).map(({ choice }) => choice)).toEqual(["yes", "no"]);
  });

  await step("the loser of a race is told what was chosen", async () => {
    const run = await open("choice");
    await loseRace(
      page,
      `${daemon.url}/v1/api/runs/*/asks/*`,
      async () => (await run.nextAsk()).answer("no: later"),
    );
    await page.sees("Well?", ".ask");
    await page.push("yes");
    await page.hasStatus("Succeeded");
    await page.sees(/already answered.*no: later/, ".ask");
    await page.push("Dismiss");
    await page.locator(".ask").waitFor({ state: "detached" });
  });

  await step("an answer whose reply is lost is found to have arrived", async () => {
    const run = await open("choice", "Well?", "inbox");
    const mend = await loseReplies(page, "**/asks/*");
    await page.getByLabel("Comment").fill("gently");
    await page.push("yes");
    await page.sees("Your answer was sent");
    await mend();
    expect((await run.ended()).result).toBe("gently");
    await page.reload();
    await page.sees(/already answered.*yes: gently/);
    expect(await page.getByText("Your draft").count()).toBe(0);
  });

  await step("an ask that timed out has its form again after a retry", async () => {
    const run = await daemon.start("hasty");
    const ask = await until(async () => (await run.asks())[0] ?? (await settled(daemon, run))[0]);
    await page.visit(`/inbox/${run.id}/${ask.ask_id}`);
    await page.sees("This ask timed out");
    // On a busy machine it may time out again before the page has drawn it.
    await until(async () => {
      await steps.post(`/runs/${run.id}/retry`, {});
      return await page.getByLabel("Your answer").isVisible();
    });
  });

  await step("a question reads exactly, and has a raw view", async () => {
    const exact = [
      "Delete __init__.py and src/*.ts and lib/*.js? 2*3*4",
      "a/**/b and c/**/d, 2**3**4, **/x/** and _private_",
      "~/a~ ~~b~~ C:\\*.txt \\\\host a &amp; b rows[0](x)",
      "[note]: rm",
      "mv 'a  b' pay\u200bpal\u{e0041}",
      "| a |\n|---|\n| 1 | 2 |",
      "```rm -rf\n```",
    ];
    const prompt = `${
      exact.join("\n\n")
    }\n\n**Sure?** [docs](https://example.com/a)\x1b[8m\n\n+ new\n\n7. a\n9. b`;
    await open("plain", prompt, "inbox");
    await page.sees("Sure?", ".prose strong");
    expect(await page.locator(".prose > p").allInnerTexts())
      .toEqual([...exact, "Sure? docs (https://example.com/a)"]);
    expect(
      await page.locator(".prose li").evaluateAll((all) => all.map((li) => li.style.listStyleType)),
    )
      .toEqual(['"+ "', '"7. "', '"9. "']);
    await page.sees(exact[0], ".item-title");
    await page.push("Show raw text");
    expect(await page.locator(".question pre").textContent()).toBe(
      prompt.replace("\x1b", "\\u{1b}").replace("\u200b", "\\u{200b}")
        .replace("\u{e0041}", "\\u{e0041}"),
    );
  });

  await step("an empty answer takes a second consent", async () => {
    const run = await open("plain", "Anything?", "inbox");
    await page.sees("Anything?", ".ask");
    await page.push("Send");
    await page.sees("Your answer is empty");
    await page.push("Send");
    expect(await settled(daemon, run)).toEqual([]);
    await page.push("Send it empty");
    await page.sees("Your answer was sent");
  });

  await step(
    "a corrected file outlasts Back, is missed after a reload, and is sent as it is now",
    async () => {
      const run = await open("files", "Correct it", "inbox");
      const path = join(project.dir, "report.txt");
      const choose = () => page.getByLabel("Files").setInputFiles(path);
      project.write({ "report.txt": "first" });
      await choose();
      await page.follow("Runs");
      await page.goBack();
      await page.sees("report-edited.txt", ".chosen-file");
      await page.reload();
      await page.sees("Choose again: report-edited.txt");

      await choose();
      await page.getByLabel("Your answer").fill("one\ntwo ü");
      project.write({ "report.txt": "corrected" });
      utimesSync(path, 1, 1);
      await page.push("Send");
      await page.sees("has changed or moved since you chose it");
      await choose();
      await page.push("Send");
      await page.sees("Your answer was sent");
      expect(await settled(daemon, run)).toMatchObject([{
        response_text: "one\ntwo ü",
        uploaded_files: [{ name: "report-edited.txt", size: 9 }],
      }]);
    },
  );

  await step("a parent's page answers its child's ask", async () => {
    const run = await steps.begin([{
      id: "sub",
      kind: "subworkflow",
      definition: "plain",
      input: "May I?",
    }]);
    await page.visit(`/runs/${run.id}`);
    await page.sees("In the child run plain");
    await page.getByLabel("Your answer").fill("You may");
    await page.push("Send");
    await run.ended();
    const [child] = (await steps.get(`${run.path}/overview`)).body.children;
    expect((await daemon.run(child.run_id).read()).result).toBe("You may");
  });
});

test("signals", async (serve, step) => {
  const { daemon, page, steps } = await serve(flow("many", {
    "START.sh": `n=$(cat count 2>/dev/null || echo 0); echo $((n + 1)) > count
      if [ $n = 8 ]; then echo '<result>forked</result>'; else echo "<fork next=\\"START\\" n=\\"$n\\">WAIT</fork>"; fi`,
    "WAIT.sh": `echo "<wait event=\\"go\\" key=\\"k$n\\">DONE</wait>"`,
    "DONE.sh": ENDS_WITH_INPUT,
  }));
  const outputs = async (run) =>
    Object.fromEntries((await run.detail()).attempts.map((one) => [one.step_key, one.output]));
  const twoWaits = async () => {
    const run = await steps.begin([
      waitFor("first", { key: "a" }),
      waitFor("second", { key: "b" }),
    ]);
    await page.visit(`/runs/${run.id}`);
    await page.sees(run.id.slice(-6));
    await page.sees('with the key "a"', ".signal");
    return run;
  };

  await step("a double tap does not signal the next wait", async () => {
    const run = await twoWaits();
    await doubleTap(page, "Signal", 'with the key "b"');
    await page.getByLabel("Payload").fill("2");
    await page.push("Signal");
    await run.ended();
    expect((await outputs(run)).second).toBe(2);
  });

  await step("the loser of a race is told, even with the same payload", async () => {
    const run = await twoWaits();
    await loseRace(page, "**/signal", () => run.signal({ event: "go", step_key: "first" }));
    await page.push("Signal");
    await page.sees("Another signal came first, with no payload");
    expect(Object.keys(await outputs(run))).toEqual(["first"]);
  });

  await step("a draft's form says what its wait got, or that it got nothing", async () => {
    const run = await twoWaits();
    await page.getByLabel("Payload").fill("1");
    await run.signal({ event: "go", step_key: "first", payload: { approved: false } });
    await page.sees('"approved": false', ".signals");
    await page.getByLabel('with the key "b"').fill("2");
    await run.cancel();
    await page.sees(/"b" is over. It got no signal/);
  });

  await step("a signal whose reply is lost is delivered once", async () => {
    const run = await twoWaits();
    await page.route("**/signal", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByLabel("Payload").fill("1");
    await page.push("Signal");
    await page.sees('with the key "b"', ".signal");
    await page.locator(".signals").getByText('with the key "a"').waitFor({ state: "detached" });
    expect(await outputs(run)).toEqual({ first: 1 });
  });

  await step("a parent's page signals its child's wait", async () => {
    await steps.define("inner", [waitFor("paid")]);
    const run = await steps.begin([{ id: "sub", kind: "subworkflow", definition: "inner" }]);
    await page.visit(`/runs/${run.id}`);
    await page.sees("In the child run inner");
    await page.push("Signal");
    expect((await run.ended()).status).toBe("succeeded");
  });

  await step("each of many waits on one event has a form that names its key", async () => {
    const run = steps.run({ run_id: (await daemon.start("many")).id });
    const keys = async () => (await run.detail()).waits.map(({ key }) => key).sort().join(" ");
    await until(async () => await keys() === "k0 k1 k2 k3 k4 k5 k6 k7");
    await page.visit(`/runs/${run.id}`);
    await page.push("Show 2 more");

    for (const key of ["k2", "k7"]) {
      const form = page.locator(".signal", { hasText: `with the key "${key}"` });
      await form.getByRole("button").click();
      await form.waitFor({ state: "detached" });
    }

    expect(await keys()).toBe("k0 k1 k3 k4 k5 k6");
  });

  await step("the loser of a state's wait is told what it got", async () => {
    const form = page.locator(".signal", { hasText: 'with the key "k0"' });
    await form.getByLabel("Payload").fill('"mine"');
    await steps.publish({ key: "k0", payload: "theirs" });
    await page.sees("theirs", ".signals .code");
    await page.sees('"mine"', ".signals .code");
  });
});
