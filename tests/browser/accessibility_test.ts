import { expect } from "expect";
import { seriousFindings } from "./browser.ts";
import { playScene, SCENE_FILES } from "./scene.ts";
import { browserTests } from "./stories.ts";

const test = browserTests();

test("axe finds nothing serious, and nothing spills, on a light desktop or a dark phone", async (serve) => {
  const { daemon, page } = await serve(SCENE_FILES);
  const { report, backup, review, asks: [question, upload] } = await playScene(daemon);
  const screens = {
    [`/inbox/${question.run_id}/${question.ask_id}`]: "roundHalfEven",
    [`/inbox/${upload.run_id}/${upload.ask_id}`]: "Choose or drop",
    "/runs": "nightly-backup",
    [`/runs/${report.id}?step=draft%230`]: "Where its input came from",
    [`/runs/${review.id}?tab=graph`]: "ask timeout",
    [`/runs/${backup.id}?tab=transcript`]: "Standard error",
    [`/runs/${backup.id}?tab=journal`]: "run_ended",
    [`/runs/${backup.id}?tab=details`]: "Correlation",
    "/workflows/review-change": "0 9 29 2 *",
    "/workers": /No workers|Serving/,
    "/spend": "By model",
    "/traces": "1 error",
    [`/traces/${report.first.trace_id}`]: "plan",
    "/runs?status=timed_out": "No runs match",
  };
  const findings = [];
  for (const [width, colorScheme] of [[1440, "light"], [360, "dark"]]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    for (const [route, landmark] of Object.entries(screens)) {
      await page.visit(route);
      await page.sees(landmark);
      const spills = await page.locator("main").evaluate((main) =>
        main.scrollWidth > main.clientWidth
      );
      const found = [...await seriousFindings(page), ...spills ? ["it scrolls sideways"] : []];
      findings.push(...found.map((finding) => `${route} at ${width}: ${finding}`));
    }
  }
  expect(findings).toEqual([]);
});

test("signing in and the settings are accessible, and the theme is remembered", async (serve) => {
  const { page } = await serve({}, { args: ["--read-key", "a-key-for-this-test"] });
  await page.visit("/");
  await page.getByLabel("API key").fill("a-key-for-this-test");
  expect(await seriousFindings(page)).toEqual([]);
  await page.keyboard.press("Enter");
  await page.sees("No runs yet");

  await page.keyboard.press("?");
  await page.push("Dark");
  expect(await seriousFindings(page)).toEqual([]);
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  await page.keyboard.type("gi");
  await page.sees("Nothing needs you");
  await page.reload();
  expect(await page.locator("html").getAttribute("data-theme")).toBe("dark");
});
