import { gzipSync } from "node:zlib";
import { launchBrowser, openTab } from "../browser/browser.ts";
import { flow } from "../browser/stories.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { inParallel, median, pause, timeMs } from "./measure.ts";

const IDLE_MS = 20_000;
const ROUNDS = 9;

export async function uiSize() {
  await using project = createProject();
  const daemon = await project.serve();
  const sizes = await Promise.all(
    ["js", "css"].map(async (type) =>
      (gzipSync((await daemon.get(`/ui/app.${type}`)).body).length / 1000).toFixed(1)
    ),
  );
  return `The web UI, gzipped: ${sizes[0]} KB of script and ${sizes[1]} KB of style`;
}

export async function uiIdle() {
  await using project = createProject(flow("ask", {
    "START.sh": `echo '<ask next="START" timeout="2d">Go on?</ask>'`,
  }));
  const daemon = await project.serve(["--root", "."]);
  await inParallel(1000, 50, () => daemon.start("ask"));
  await until(async () => (await daemon.get("/v1/api/asks?limit=1")).body.total === 1000);
  await using browser = await launchBrowser();
  const page = await openTab(browser, daemon.url);
  await page.visit("/inbox");
  await page.sees("Your answer");
  await pause(2000);
  const before = page.requested.length;
  await pause(IDLE_MS);
  return `An idle tab with 1,000 open asks: ${page.requested.length - before} requests in ${
    IDLE_MS / 1000
  } s`;
}

export async function uiLongRun() {
  await using project = createProject(flow("count", {
    "START.sh": `n=$((RAYMOND_INPUT - 1))
      if ((n > 0)); then echo "<goto input='$n'>START</goto>"; else echo '<result>done</result>'; fi`,
  }));
  const daemon = await project.serve(["--root", "."]);
  const runs = [
    await daemon.start("count", { input: "5" }),
    await daemon.start("count", { input: "8400" }),
  ];
  await Promise.all(runs.map((run) => run.ended()));
  const overviews = await Promise.all(
    runs.map(({ id }) => daemon.get(`/v1/api/runs/${id}/overview`)),
  );
  const views = (tab) =>
    runs.map(({ id }, index) => ({
      name: `The ${tab} of a run of ${overviews[index].body.last_seq + 1} events`,
      daemon,
      route: `/runs/${id}?tab=${tab}`,
    }));
  return `${await compare(views("timeline"), "[role=treeitem]", ".long-list")}\n` +
    await compare(views("journal"), ".event time", ".long-list");
}

export async function uiManyRuns() {
  await using projects = new AsyncDisposableStack();
  const views = [];
  for (const total of [100, 100_000]) {
    const daemon = await projects.use(createProject()).serve();
    const steps = stepsClient(daemon);
    await steps.define("nothing", []);
    await inParallel(total - 1, 50, () => steps.start("nothing"));
    // Traces are written behind the runs, and that work is not the page's.
    const { trace_id: lastTraceId } = (await steps.start("nothing")).first;
    while ((await steps.get(`/traces/${lastTraceId}`)).status !== 200) await pause(100);
    views.push({ name: `The list of ${total} runs`, daemon, route: "/runs" });
  }
  return await compare(views, "tbody tr", ".scroller");
}

/** Loads each view in a new tab, by turns so that a busy machine slows all alike, then scrolls it. */
async function compare(views, row, scroller) {
  await using browser = await launchBrowser();
  const results = views.map((view) => ({ ...view, opensMs: [], framesMs: [] }));
  for (let round = 1; round <= ROUNDS; round++) {
    for (const { daemon, route, opensMs, framesMs } of results) {
      const page = await openTab(browser, daemon.url);
      opensMs.push(
        await timeMs(async () => {
          await page.visit(route);
          await page.waitForFunction((selector) => document.querySelector(selector), row);
        }),
      );
      if (round === ROUNDS) framesMs.push(...await page.locator(scroller).evaluate(scrollThrough));
      await page.context().close();
    }
  }
  return results.map(({ name, opensMs, framesMs }) => {
    const slowMs = framesMs.toSorted((a, b) => a - b)[Math.floor(framesMs.length * 0.95)];
    return `${name} opens in ${median(opensMs).toFixed(0)} ms, and scrolls at ` +
      `${median(framesMs).toFixed(0)} ms a frame (p95 ${slowMs.toFixed(0)})`;
  }).join("\n");
}

async function scrollThrough(box) {
  const framesMs = [];
  let stridePx = -300;
  let lastMs = await new Promise(requestAnimationFrame);
  while (framesMs.length < 200) {
    const before = box.scrollTop;
    box.scrollTop += stridePx;
    if (box.scrollTop === before) stridePx = -stridePx;
    const nowMs = await new Promise(requestAnimationFrame);
    framesMs.push(nowMs - lastMs);
    lastMs = nowMs;
  }
  return framesMs;
}
