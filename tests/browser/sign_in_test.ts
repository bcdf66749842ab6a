import { expect } from "expect";
import { countLookUps } from "../support/socket_look_ups.ts";
import { until } from "../support/until.ts";
import { browserTests } from "./stories.ts";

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
