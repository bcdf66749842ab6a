import { expect } from "expect";
import { countLookUps } from "../support/socket_look_ups.ts";
import { until } from "../support/until.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("the page of a daemon with no key sends its token back, and keeps no cookie", async (serve) => {
  const { page } = await serve();
  const stream = page.waitForRequest(/\/changes/);
  await page.visit("/runs");
  await page.sees("Live");
  expect((await stream).headers()["x-rayline-token"]).toMatch(/^\w{48}$/);
  expect(await page.context().cookies()).toEqual([]);
});

if (Deno.build.os === "linux") {
  test("start-up's link signs a browser in for good", async (serve) => {
    const { project, daemon, page } = await serve();
    await daemon.process.kill("SIGTERM");
    const { process } = await project.serve([], {
      ...countLookUps(project, { isBlind: true }),
      port: daemon.port,
    });
    const [, route] = await until(() => /#(\/sign-in\/\w+)/.exec(process.stderr));
    await page.visit(route);
    await page.sees("Live");
    expect(page.url()).not.toContain("sign-in");
    await page.reload();
    await page.sees("Live");
  });
}

test("signing out, even with the daemon down, empties every tab and leaves nothing", async (serve) => {
  const key = "a-key-for-this-test";
  const args = ["--admin-key", key];
  const { project, daemon, page } = await serve(
    flow("ask", { "START.sh": `echo '<ask next="START">A private matter</ask>'` }),
    { args, headers: { authorization: `Bearer ${key}` } },
  );
  await (await daemon.start("ask")).nextAsk();
  const other = await page.context().newPage();
  const signIn = async () => {
    await page.getByLabel("API key").fill(key);
    await page.push("Sign in");
  };
  await page.visit("/inbox");
  await other.goto(page.url());
  await other.getByLabel("API key").waitFor();
  await signIn();
  await other.getByLabel("Your answer").fill("A private draft");

  await daemon.process.kill("SIGKILL");
  await page.sees("The daemon is not answering");
  await page.push("Settings and keys");
  await page.push("Sign out");

  for (const tab of [page, other]) {
    await tab.waitForFunction(() => document.title === "Rayline");
    await tab.waitForEvent("requestfailed");
    await tab.getByText("Sign in to Rayline").waitFor();
    expect(await tab.locator("body").innerText()).not.toContain("private");
    expect(tab.url()).toBe(`${daemon.url}/#/`);
    expect(await tab.evaluate(() => Object.keys(localStorage))).toEqual([]);
  }
  await project.serve(["--root", ".", ...args], { port: daemon.port });
  await signIn();
  for (const tab of [page, other]) {
    expect(await tab.getByLabel("Your answer").inputValue()).toBe("");
  }
});

test("a person sees which asks are theirs and who did what, and is signed out when revoked", async (serve) => {
  const asks = (who) => ({
    "START.sh": `echo '<ask who="${who}" choices="approve:END">Question to ${who}</ask>'`,
    "END.sh": "echo '<result>done</result>'",
  });
  const keys = ["approver", "author"]
    .map((name) =>
      `[[key]]\nkey = "${name}-key"\nname = "${name}"\nscopes = ["read", "execute"]\n`
    );
  const { project, daemon, page } = await serve(
    {
      ...flow("hers", asks("approver")),
      ...flow("his", asks("author")),
      ".raymond/keys.toml": keys.join(""),
    },
    { args: ["--sandbox=false"], headers: { authorization: "Bearer author-key" } },
  );
  await (await daemon.start("his")).nextAsk();
  await (await daemon.start("hers")).nextAsk();
  await page.visit("/inbox");
  await page.getByLabel("API key").fill("approver-key");
  await page.push("Sign in");
  await page.sees("Only author or an admin may answer this.");
  await page.follow("For me");
  await page.sees("1 open");
  await page.sees("Question to approver", ".pane-detail");
  await page.push("approve");
  await page.follow("Follow the run");
  await page.follow("Details");
  await page.sees(/author started it/);
  await page.sees(/approver answered/);
  await project.ray("keys", "revoke", "approver");
  await page.getByLabel("API key").waitFor();
});
