import { expect } from "expect";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { chromiumPath, headlessShellPath, launchBrowser, NO_BROWSER, openTab } from "./browser.ts";

// All the files that one isolate runs share these.
const browsers = new Map();
Deno.test.afterAll(async () => {
  for await (const browser of browsers.values()) await browser.close();
});

function sharedBrowser(path) {
  if (!browsers.has(path)) browsers.set(path, launchBrowser(path));
  return browsers.get(path);
}

/**
 * Gives a file's `test`. Each test gets `serve`, which starts the built
 * daemon on some files with a tab aimed at it, and fails if that tab crashes or breaks its policy.
 * It also gets `step`, for cases that share one daemon.
 */
export function browserTests() {
  const isSkipped = !chromiumPath && Deno.env.get("CI") !== "true";

  return (name, story) =>
    Deno.test({
      name: isSkipped ? `${name} (${NO_BROWSER})` : name,
      ignore: isSkipped,
      sanitizeOps: false,
      sanitizeResources: false,
      async fn(context) {
        await using started = new AsyncDisposableStack();
        const pages = [];
        await story(async (files = {}, { args = [], env, headers, tab, showsPdf } = {}) => {
          const browser = await sharedBrowser(showsPdf ? chromiumPath : headlessShellPath);
          const project = started.use(createProject(files, env));
          const daemon = await project.serve(["--root", ".", ...args], { headers });
          const page = await openTab(browser, daemon.url, tab);
          started.defer(() => page.context().close());
          pages.push(page);
          return { project, daemon, page, steps: stepsClient(daemon) };
        }, (name, fn) => context.step(name, fn));
        expect(pages.flatMap((page) => page.faults)).toEqual([]);
      },
    });
}

/** The files of a state workflow. */
export function flow(id, states, manifest = `name: ${id}`) {
  const files = Object.entries({ "workflow.yaml": manifest, ...states });
  return Object.fromEntries(files.map(([name, text]) => [`${id}/${name}`, text]));
}

/** Lets each POST to `url` reach the daemon and drops its reply, until the result is called. */
export async function loseReplies(page, url) {
  await page.route(url, async (route) => {
    if (route.request().method() !== "POST") return await route.fallback();
    await route.fetch();
    await route.abort();
  });
  return () => page.unroute(url);
}
