import { expect } from "expect";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

test("a phone shows a run's changes as text: beside an ask, on their tab, and for one step", async (serve) => {
  const { project, daemon, page } = await serve(
    flow("edit", {
      "START.sh": `printf '<img src=x onerror=alert(1)> \\342\\200\\256 %0200d\\n' 0 > '<b>.html'
        seq 50000 > long; printf '\\0' > binary; echo '<ask next="LAST" diff="true">Good?</ask>'`,
      "LAST.sh": "echo afterwards > later; echo '<result>done</result>'",
    }, "workspace: worktree"),
    { tab: { viewport: { width: 360, height: 740 } } },
  );
  project.git("add", "edit");
  project.git("commit", "--message", "First");
  const run = await daemon.start("edit");
  const ask = await run.nextAsk();
  const widthOfPage = () => page.evaluate(() => document.documentElement.scrollWidth);

  await page.visit(`/inbox/${run.id}/${ask.ask_id}`);
  await page.sees("+<img src=x onerror=alert(1)> \\u{202e}", ".changes");
  await page.sees("binary or over 1 MiB");
  await page.sees("Not all of it is shown");
  expect(await page.locator(".changes :is(img, b)").count()).toBe(0);
  expect(await widthOfPage()).toBe(360);
  await page.locator("summary", { hasText: "long" }).click();
  await page.sees("+1000", ".changes");
  expect(await page.locator(".lines > div").count()).toBeLessThan(1300);

  await page.visit(`/runs/${run.id}?tab=changes`);
  await page.sees("3 files changed", ".changes-tab");
  await ask.answer("yes");
  await page.sees("4 files changed", ".changes-tab");
  expect(await widthOfPage()).toBe(360);
  const proxyPage = { status: 502, contentType: "text/html", body: "<h1>Bad Gateway</h1>" };
  await page.route("**/patch*", (route) => route.fulfill(proxyPage), { times: 1 });
  await page.push("Patch");
  await page.sees("answered with status 502", ".changes-tab");
  const downloading = page.waitForEvent("download");
  await page.push("Patch");
  expect(await Deno.readTextFile(await (await downloading).path())).toContain("\n+50000\n");

  await page.visit(`/runs/${run.id}?step=${encodeURIComponent("main/LAST.sh[0]")}`);
  await page.sees("1 file changed");
  await page.sees("+afterwards", ".changes");
});
