// The machine's own Chromium, which can reach nothing but this machine's loopback address.

import { existsSync } from "node:fs";
import { join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const GIVE_UP_MS = 60_000;

export const NO_BROWSER = "no Chromium was found; install one with: apt-get install chromium";

const findProgram = (names) =>
  Deno.env.get("CHROMIUM") ?? (Deno.env.get("PATH") ?? "").split(":")
    .flatMap((dir) => names.map((name) => join(dir, name))).find((path) => existsSync(path));

export const chromiumPath = findProgram(NAMES);

/** The same engine with no windows of its own. It opens a tab far sooner, but shows no PDF. */
export const headlessShellPath = findProgram(["chromium-headless-shell"]) ?? chromiumPath;

export async function launchBrowser(executablePath = chromiumPath) {
  if (!executablePath) throw new Error(NO_BROWSER);
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({
    executablePath,
    args: [
      "--disable-background-networking",
      "--disable-gpu",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  return Object.assign(browser, { [Symbol.asyncDispose]: () => browser.close() });
}

/** A page with storage of its own, which notes its requests, its crashes and what its policy blocks. */
export async function openTab(browser, url, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    locale: "en-US",
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(GIVE_UP_MS);
  const page = await context.newPage();
  const faults = [];
  const requested = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (message) => {
    if (/Content.Security.Policy|Trusted/i.test(message.text())) faults.push(message.text());
  });
  page.on("request", (request) => requested.push(request.url()));
  return Object.assign(page, {
    faults,
    requested,
    visit: (route) => page.goto(`${url}/#${route}`),
    sees: (text, within = "body") =>
      page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
    push: (name) => page.getByRole("button", { name, exact: true }).click(),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    hasStatus: (word) => page.sees(word, ".head > .row > .status"),
  });
}

/** What axe finds on the page. */
export async function seriousFindings(page) {
  const { default: axe } = await import("axe-core");
  if (!await page.evaluate("'axe' in window")) await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  return violations.filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`));
}
