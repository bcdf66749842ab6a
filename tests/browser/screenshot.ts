// Takes the pictures of the web UI: the README's, and that of docs/web-ui.md.

import { serveIssueToPr } from "../support/issue_to_pr.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { launchBrowser, openTab } from "./browser.ts";
import { playScene, SCENE_FILES } from "./scene.ts";

const SCREEN = { viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5 };

await using browser = await launchBrowser();
await pictureIssueToPr();
await pictureTimeline();

async function pictureIssueToPr() {
  await using team = await serveIssueToPr();
  const { daemon, notifications } = team;
  await team.openIssue(42, "Slugs keep punctuation");
  const run = daemon.run((await until(() => notifications[0])).data.run_id);
  await (await run.nextAsk()).answer("approve");
  await until(() => notifications[1]);

  const page = await openTab(browser, daemon.url, {
    ...SCREEN,
    viewport: { width: 1280, height: 840 },
  });
  await page.visit(`/runs/${run.id}`);
  await page.getByLabel("API key").fill(team.key);
  await page.push("Sign in");
  await page.sees("tr -cd");
  await page.sees("Live");
  await page.screenshot({ path: inRepository("docs/issue-to-pr.png") });
}

async function pictureTimeline() {
  await using project = createProject(SCENE_FILES);
  const daemon = await project.serve(["--root", "."]);
  const { report } = await playScene(daemon, 300);
  const page = await openTab(browser, daemon.url, SCREEN);
  await page.visit(`/runs/${report.id}?step=draft%231`);
  await page.sees("a cold quarter");
  await page.sees("Live");
  await page.screenshot({ path: inRepository("docs/screenshot.png") });
}
