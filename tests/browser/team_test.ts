// A team's whole day, on the built executable: webhooks, limits, titles, links and named people.

import { expect } from "expect";
import { httpClient } from "../support/http.ts";
import { startChat } from "../support/loopback.ts";
import { createProject } from "../support/ray.ts";
import { canConfine } from "../support/sandbox.ts";
import { fromGithub, openedIssue, SECRET } from "../support/senders.ts";
import { task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { seriousFindings } from "./browser.ts";
import { browserTests, flow } from "./stories.ts";

// A webhook makes the daemon shared, and so it confines its steps.
const test = canConfine ? browserTests() : Deno.test.ignore;

const TOKEN = "a-token-that-is-only-in-the-file";
const bearer = (key) => ({ authorization: `Bearer ${key}` });

const FILES = {
  ".raymond/config.toml": `
    [limit.repo]
    runs = 2
    workflows = ["issue-to-pr"]

    [[webhook]]
    name = "github"
    verify = "github"
    when = { path = "body.action", op = "eq", value = "opened" }
    workflow = "issue-to-pr"
    input = "\${body.issue}"

    [[webhook]]
    name = "ci"
    verify = "token"
    workflow = "deploy"`,
  ".raymond/keys.toml": `[webhook_secrets]\nci = "${TOKEN}"\n`,
  ...flow("issue-to-pr", {
    "START.sh": `echo '<ask choices="approve:SHIP,reject:START">Ship it?</ask>'`,
    "SHIP.sh": `secrets=$({ env; cat /proc/*/environ .raymond/keys.toml; } 2>&1 |
      grep -ac -e ${SECRET.slice(0, 12)} -e ${TOKEN})
      echo "<result>$RAY_ANSWERED_BY, $secrets secrets</result>"`,
  }, 'title: "#${input.number} ${input.title}"'),
};

test(
  "five signed deliveries make five titled runs, two at a time, and each says who approved it",
  async (serve, step) => {
    await using chat = startChat();
    const { project, daemon, page, steps } = await serve(FILES, {
      env: {
        RAY_WEBHOOK_GITHUB: SECRET,
        RAY_ADMIN_KEY: "the-admin-key",
        RAY_NOTIFY_URL: chat.url,
      },
      headers: bearer("the-admin-key"),
      tab: { viewport: { width: 360, height: 740 }, hasTouch: true },
    });
    const sender = httpClient(() => daemon.url);
    const keys = {};
    for (const name of ["approver", "author"]) {
      keys[name] = (await project.ray("keys", "add", name, "--scopes", "read,answer")).stdout
        .trim();
    }
    const titles = [1, 2, 3, 4, 5].map((number) => `#${number} Issue ${number}`);
    const approvers = ["link:notification", "approver", "author", "approver", "author"];

    const issues = await Promise.all(
      [1, 2, 3, 4, 5].map((n) => fromGithub("issues", openedIssue(n))),
    );
    const outcomes = [];
    for (const [body, headers] of [...issues, issues[1]]) {
      outcomes.push((await sender.post("/hooks/github", body, headers)).body.outcome);
    }
    expect(outcomes).toEqual([...Array(5).fill("stored"), "duplicate"]);
    const { deliveries } = await until(async () => {
      const { body } = await steps.get("/deliveries?status=acted");
      return body.deliveries.length === 5 && body;
    });
    const runs = deliveries.reverse().map(({ actions }) => steps.run(actions[0]));
    const noticeOf = (run) =>
      until(() =>
        chat.posts.find(({ type, data }) => type === "ask.opened" && data.run_id === run.id)
      );

    for (const [index, run] of runs.entries()) {
      const live = runs.slice(index, index + 2);
      const [notice] = await Promise.all(live.map(noticeOf));
      const { asks } = (await steps.get("/asks")).body;
      expect(asks.map(({ run_id }) => run_id).sort()).toEqual(live.map(({ id }) => id).sort());
      for (const queued of runs.slice(index + 2)) {
        const { present } = (await steps.get(`${queued.path}/overview`)).body.run;
        expect(present.sentence).toContain("Queued for repo");
      }
      expect(notice.text).toContain(titles[index]);
      if (index === 0) {
        await page.visit(new URL(notice.answer_url).hash.slice(1));
        await page.sees(titles[0]);
        await page.getByRole("button", { name: /^approve$/i }).tap();
        await page.sees("Your answer was sent");
      } else {
        const args = ["runs", "answer", run.id, "--choice", "approve"];
        const answered = await project.spawn(args, { env: { RAY_KEY: keys[approvers[index]] } })
          .ended;
        expect(answered.stdout + answered.stderr).toBe("Answered\n");
      }
      expect(await run.ended())
        .toMatchObject({ title: titles[index], output: `${approvers[index]}, 0 secrets` });
    }

    expect((await steps.get("/runs")).body.runs).toHaveLength(5);
    const actsOf = async (run) =>
      (await run.journal()).filter(({ kind }) => kind === "run_started" || kind === "run_resumed")
        .map(({ payload }) => payload.by);
    expect(await Promise.all(runs.map(actsOf))).toEqual(
      approvers.map((by) => ["webhook:github", by]),
    );

    await step("the page and the command line show a failed delivery, and retry it", async () => {
      await page.evaluate(() => localStorage.setItem("rayline.key", "the-admin-key"));
      await page.visit("/webhooks");
      await page.reload();
      await page.sees("2 times", ".grid");
      for (const width of [801, 360]) {
        await page.setViewportSize({ width, height: 740 });
        for (const control of await page.locator(".bar :is(a, button)").all()) {
          // With eight screens, a phone's bar leaves out Workers.
          const isLeftOut = width === 360 && await control.getAttribute("href") === "#/workers";
          const box = await control.boundingBox();
          expect(box === null).toBe(isLeftOut);
          if (isLeftOut) continue;
          expect(box.x + box.width).toBeLessThanOrEqual(width);
        }
      }
      for (const ref of ["<b>main</b>", "next"]) {
        await sender.post("/hooks/ci", { ref }, bearer(TOKEN));
      }
      await page.follow(/^ci\s*6$/);
      await page.sees("Cannot start deploy");
      await page.sees("<b>main</b>");
      expect(await seriousFindings(page)).toEqual([]);
      expect((await project.ray("webhooks", "deliveries", "--webhook", "ci")).stdout)
        .toMatch(/^6 .* failed .*Cannot start deploy/m);

      await steps.define("deploy", [task("build")]);
      await page.push("Retry");
      await page.getByRole("link", { name: "Started deploy" }).waitFor();
      const retried = await project.ray("webhooks", "retry", "--failed");
      expect([retried.code, retried.stdout]).toEqual([
        0,
        expect.stringMatching(/^ID.*\n7 .* acted .*\n$/),
      ]);
    });

    await step("a restored backup still knows what has acted", async () => {
      await project.ray("backup", "saved");
      await using restored = createProject(FILES, { RAY_WEBHOOK_GITHUB: SECRET });
      expect((await restored.ray("restore", project.path("saved"))).code).toBe(0);
      const { post } = await restored.serve();
      expect((await post("/hooks/github", ...issues[0])).body)
        .toEqual({ outcome: "duplicate", delivery_id: 1 });
    });

    for (const secret of [SECRET, TOKEN]) expect(daemon.process.stderr).not.toContain(secret);
  },
);
