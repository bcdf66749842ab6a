// Takes the README's picture of the web UI.

import { createProject, inRepository } from "../support/ray.ts";
import { launchBrowser, openTab } from "./browser.ts";
import { playScene, SCENE_FILES } from "./scene.ts";

await using project = createProject(SCENE_FILES);
const daemon = await project.serve(["--root", "."]);
await using browser = await launchBrowser();
const { report } = await playScene(daemon, 300);
const page = await openTab(browser, daemon.url, {
  viewport: { width: 1280, height: 800 },
  deviceScaleFactor: 1.5,
});
await page.visit(`/runs/${report.id}?step=draft%231`);
await page.sees("a cold quarter");
await page.sees("Live");
await page.screenshot({ path: inRepository("docs/screenshot.png") });
