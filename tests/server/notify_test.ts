import { createHmac } from "node:crypto";
import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";

function startWebhook(statusOf = () => 200) {
  const posts = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const text = await request.text();
    posts.push({ text, body: JSON.parse(text), headers: Object.fromEntries(request.headers) });
    return new Response(null, { status: await statusOf(posts.length) });
  });
  return Object.assign(server, { posts, url: `http://127.0.0.1:${server.addr.port}/secret-path` });
}

const FLOWS = {
  "asks/START.sh": `echo "<ask next='START'><!channel> ship $TOKEN or sk-${"a".repeat(24)}?</ask>"`,
  "pauses/START.sh": "echo '<reset-workflow>../absent</reset-workflow>'",
};

Deno.test("an ask, a pause and a failure are posted: linked, redacted, plain and signed", async () => {
  await using webhook = startWebhook();
  const notify = {
    url: webhook.url,
    secret: `whsec_${btoa("the key")}`,
    publicUrl: "https://ray.example/",
  };
  await using world = await createStepsWorld({ notify }, FLOWS);
  const run = await world.start("asks", { environment: { TOKEN: "hush-hush" } });
  const { ask_id } = await run.nextAsk();
  await run.cancel();
  await (await world.start("pauses")).ended();
  await until(() => webhook.posts.length === 3);

  expect(webhook.posts.map(({ body }) => body.type)).toEqual([
    "ask.opened",
    "agent.paused",
    "run.failed",
  ]);
  const [{ text, body, headers }] = webhook.posts;
  expect(body.url).toBe(`https://ray.example/#/inbox/${run.id}/${ask_id}`);
  expect(body.text).toMatch(
    /^asks asks: &lt;!channel&gt; ship \[redacted\] or \[redacted .*\]\?\nhttps/,
  );
  const signed = `${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${text}`;
  expect(headers["webhook-signature"]).toBe(
    `v1,${createHmac("sha256", "the key").update(signed).digest("base64")}`,
  );
});

Deno.test("a clean-up that fails is posted, though its run succeeds", async () => {
  await using webhook = startWebhook();
  await using world = await createStepsWorld({ notify: { url: webhook.url } }, {
    "flow/workflow.yaml": "finally: CLEAN",
    "flow/START.sh": "echo '<result>done</result>'",
    "flow/CLEAN.sh": "echo no such lock; exit 1",
  });
  await world.start("flow");
  const { body: { type, data } } = await until(() => webhook.posts[0]);
  expect([type, data.detail]).toEqual(["cleanup.failed", expect.stringContaining("no such lock")]);
});

Deno.test("a request for permission is posted like any ask, with its command", async () => {
  await using webhook = startWebhook();
  const command = "git push";
  const model = ({ askPermission }) =>
    askPermission({ tool: "Bash", input: { command }, command }).then(() => ({ kind: "stopped" }));
  await using world = await createStepsWorld({ notify: { url: webhook.url }, model }, {
    "flow/START.md": "---\npermissions: ask\n---\nPush",
  });
  await world.start("flow");
  const { body } = await until(() => webhook.posts[0]);
  expect([body.type, body.data.detail]).toEqual(["ask.opened", expect.stringContaining(command)]);
});

Deno.test("a webhook that hangs or fails holds up no run, and gets its message after a restart", async () => {
  const hang = Promise.withResolvers();
  await using webhook = startWebhook((count) => [hang.promise, 500][count - 1] ?? 204);
  await using world = await createStepsWorld({ notify: { url: webhook.url } });
  for (const _ of [1, 2]) {
    await world.steps.begin([task("a")]);
    expect((await (await world.steps.lease()).fail("fatal")).body.run_status).toBe("failed");
  }
  await until(() => webhook.posts.length === 1);
  await world.restart();
  hang.resolve(500);
  await until(() => world.logged.some(({ event }) => event === "notify_failed"));
  expect((await world.get("/metrics")).body).toContain(
    'ray_outbox_backlog{outbox="notifications"} 2',
  );
  world.clock.advance(1000);
  await until(() => webhook.posts.length === 4);
  expect(new Set(webhook.posts.slice(0, 3).map(({ headers }) => headers["webhook-id"])).size).toBe(
    1,
  );
  expect(JSON.stringify(world.logged)).not.toContain("secret-path");
});
