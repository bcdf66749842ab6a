import { createHmac } from "node:crypto";
import { expect } from "expect";
import { httpClient } from "../support/http.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { createStepsWorld, stepsClient, task } from "../support/steps.ts";
import { until } from "../support/until.ts";

function startWebhook(statusOf = () => 200) {
  const posts = [];
  const server = serveOnLoopback(async (request) => {
    const text = await request.text();
    posts.push({ text, body: JSON.parse(text), headers: Object.fromEntries(request.headers) });
    return new Response(null, { status: await statusOf(posts.length) });
  });
  return Object.assign(server, { posts, url: `${server.url}/secret-path` });
}

const HOLD_MS = 10_000;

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
  const token = (await until(() => webhook.posts[0])).body.answer_url.split("/").at(-1);
  const holder = httpClient(() => world.url, { authorization: `Bearer ${token}` });
  expect((await holder.get("/v1/api/linked-ask")).body.prompt).toBe(
    webhook.posts[0].body.data.detail,
  );
  await run.cancel();
  await (await world.start("pauses")).ended();
  world.clock.advance(HOLD_MS);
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
  await (await world.start("flow")).ended();
  world.clock.advance(HOLD_MS);
  const { body: { type, data } } = await until(() => webhook.posts[0]);
  expect([type, data.detail]).toEqual(["cleanup.failed", expect.stringContaining("no such lock")]);
});

Deno.test("a request for permission is posted with its command, and with no link to answer it", async () => {
  await using webhook = startWebhook();
  const command = "login --password hunter22 && git push";
  const model = ({ askPermission }) =>
    askPermission({ tool: "Bash", input: { command }, command }).then(() => ({ kind: "stopped" }));
  await using world = await createStepsWorld({ notify: { url: webhook.url }, model }, {
    "flow/START.md": "---\npermissions: ask\n---\nPush",
  });
  await world.start("flow");
  const { body } = await until(() => webhook.posts[0]);
  expect([body.type, body.data.detail]).toEqual([
    "ask.opened",
    expect.stringContaining("login --password [redacted] && git push"),
  ]);
  expect([body.answer_url, body.text]).toEqual([undefined, expect.not.stringContaining("answer/")]);
});

Deno.test("a webhook that hangs or fails holds up no run, and gets its message after a restart", async () => {
  const hang = Promise.withResolvers();
  await using webhook = startWebhook((count) => [hang.promise, 500][count - 1] ?? 204);
  await using world = await createStepsWorld({ notify: { url: webhook.url } });
  for (const _ of [1, 2]) {
    await world.steps.begin([task("a")]);
    expect((await (await world.steps.lease()).fail("fatal")).body.run_status).toBe("failed");
  }
  world.clock.advance(HOLD_MS);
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

const ask = (more) => ({
  id: "sign",
  kind: "ask",
  question: "${input}",
  choices: ["yes", "no"],
  ...more,
});

Deno.test("a question stays text in Slack and in Discord, and fits their limits", async () => {
  await using webhook = startWebhook();
  await using world = await createStepsWorld({ notify: { url: webhook.url } });
  const question = "@everyone <@U1> ```` [a](https://b.example) <https://b.example|c>";
  await world.steps.begin({ title: "<!here>", steps: [ask()] }, question);
  await world.steps.start("flow", { input: "&``".repeat(5000) });
  await until(() => webhook.posts.length === 2);

  const [{ body }, { body: long }] = webhook.posts;
  expect(body.data).toMatchObject({ title: "<!here>", detail: question, choices: ["yes", "no"] });
  expect(body).toMatchObject({ allowed_mentions: { parse: [] }, mrkdwn: false });
  expect(body.blocks.map(({ text }) => [text.type, text.text])).toEqual([
    [
      "plain_text",
      expect.stringMatching(/^&lt;!here&gt; \(flow\) asks: [^<>]*\nChoices: yes, no$/),
    ],
    ["mrkdwn", `<${body.answer_url}|Answer>`],
  ]);
  expect(body.text).not.toMatch(/[<>]|@everyone/);
  for (const { content, answer_url: url, blocks } of [body, long]) {
    expect(content.split("```")).toEqual(["", expect.any(String), `\nAnswer: <${url}>`]);
    expect(content.length).toBeLessThanOrEqual(2000);
    expect(blocks[0].text.text.length).toBeLessThanOrEqual(3000);
  }
});

Deno.test("a link reaches its one ask with no key, outlasts a restart, and dies with the ask", async () => {
  await using webhook = startWebhook();
  const notify = { url: webhook.url, publicUrl: "https://ray.example" };
  await using world = await createStepsWorld({
    notify,
    keys: [{ key: "root", scopes: ["admin"] }],
  });
  const root = { authorization: "Bearer root" };
  const steps = stepsClient(httpClient(() => world.url, root));
  const withToken = (token) => httpClient(() => world.url, { authorization: `Bearer ${token}` });
  const tokenOf = async (index) =>
    (await until(() => webhook.posts[index])).body.answer_url?.split(
      "https://ray.example/#/answer/",
    )[1];
  const statusOf = async (token) => (await withToken(token).get("/v1/api/linked-ask")).status;
  expect(world.logged.find(({ event }) => event === "public_url").message).toContain(
    "--allow-host",
  );

  const run = await steps.begin({
    steps: [ask({ timeout_ms: 1000 })],
    output: "${steps.sign.output}",
  }, "A?");
  const other = await steps.start("flow", { input: "B?" });
  await steps.begin([ask({ who: ["approver"] })], "C?");
  const [token, otherToken, none] = await Promise.all([0, 1, 2].map(tokenOf));
  expect(none).toBe(undefined);
  await world.restart();

  const link = withToken(token);
  expect((await link.get("/v1/api/linked-ask")).body).toMatchObject({
    run_id: run.id,
    prompt: "A?",
  });
  const mixed = `${otherToken.split(".")[0]}.${token.split(".")[1]}`;
  expect(await Promise.all([mixed, token.slice(0, -1), "root"].map(statusOf))).toEqual([
    404,
    404,
    404,
  ]);
  expect((await link.get(`/v1/api${run.path}`)).status).toBe(401);
  expect((await link.get("/v1/api/linked-ask/diff")).status).toBe(404);

  expect((await link.post("/v1/api/linked-ask", { choice: "yes" })).status).toBe(200);
  expect((await run.ended()).output).toEqual({ choice: "yes", text: "", by: "link:notification" });
  expect((await world.get("/v1/api/audit?action=answer_ask", root)).body).toMatchObject([{
    resource: run.id,
    principal: "link:notification",
  }]);
  expect([await statusOf(token), await statusOf(otherToken)]).toEqual([404, 200]);

  world.clock.advance(1000);
  await other.ended();
  await steps.post(`${other.path}/retry`);
  const isAgain = ({ body }) =>
    body.type === "ask.opened" && body.data.run_id === other.id &&
    !body.answer_url.endsWith(otherToken);
  const again = await tokenOf(
    webhook.posts.indexOf(await until(() => webhook.posts.find(isAgain))),
  );
  expect([await statusOf(otherToken), await statusOf(again)]).toEqual([404, 200]);
  expect(JSON.stringify(world.logged)).not.toContain(token);

  notify.hasAnswerLinks = false;
  await world.restart();
  await until(async () => await statusOf(again) === 404);
});

Deno.test("a burst of failures is one message, within a minute, and holds up no ask", async () => {
  await using webhook = startWebhook();
  await using world = await createStepsWorld({ notify: { url: webhook.url } });
  const { steps } = world;
  await steps.define("flow", [task("a")]);
  const runIds = [];
  for (let count = 0; count < 7; count++) {
    if (count > 0) world.clock.advance(HOLD_MS - 1);
    runIds.push((await steps.start("flow")).id);
    await (await steps.lease()).fail("fatal", { message: `429 at ${count}` });
  }
  await steps.begin([ask()], "Go?");
  await until(() => webhook.posts.length === 1);
  world.clock.advance(6);
  await until(async () => (await world.get("/metrics")).body.includes('notifications"} 0'));

  expect(webhook.posts.map(({ body }) => body)).toMatchObject([{ type: "ask.opened" }, {
    type: "failures.grouped",
    text: expect.stringMatching(/^7 failures in 7 runs of flow. The first: .*429 at 0/),
    data: { run_count: 7, run_ids: runIds },
  }]);
});
