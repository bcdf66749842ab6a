import { Buffer } from "node:buffer";
import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { Webhook } from "standardwebhooks";
import { loadConfig } from "../../cli/project/config.ts";
import { webhooksOf } from "../../cli/project/webhooks.ts";
import { systemClock } from "../../core/base/clock.ts";
import { explain } from "../../core/base/errors.ts";
import { DAY_MS, MiB } from "../../core/base/limits.ts";
import { Rayline, workflow } from "../../sdk/mod.ts";
import { readUnverified } from "../../server/http/delivery_body.ts";
import { createStudio } from "../sdk/studio.ts";
import { createFolder } from "../support/folder.ts";
import { sqliteTest } from "../support/postgres.ts";
import {
  fromGithub,
  fromSlack,
  fromStandard,
  githubExample,
  openedIssue,
  SECRET,
} from "../support/senders.ts";
import { createStepsWorld, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";

const ECHO = { "echo/START.sh": 'echo "<result>$RAYMOND_INPUT$RAY_WEBHOOK_IN</result>"' };
const BEARER = { authorization: `Bearer ${SECRET}` };

/** The webhooks of a config whose tables are all named "in". */
function webhooksFrom(tables, secret = SECRET) {
  using folder = createFolder({
    "config.toml": tables.map((table) => `[[webhook]]\nname = "in"\n${table}\n`).join(""),
    "keys.toml": `[webhook_secrets]\nin = "${secret}"`,
  });
  const project = { homeDir: folder.dir };
  return webhooksOf(project, loadConfig(project, () => {}).webhook);
}

async function createHookWorld(tables, options = {}, files = ECHO) {
  const env = { RAY_WEBHOOK_IN: SECRET };
  const world = await createStepsWorld({ webhooks: webhooksFrom(tables), env, ...options }, files);
  const sdk = () => new Rayline({ endpoint: world.url, apiKey: options.keys?.[0].key }).webhooks;
  return Object.assign(world, {
    sdk,
    deliver: ([body, headers]) => world.post("/hooks/in", body, headers),
    /** Oldest first, once none is pending. */
    settled: () =>
      until(async () => {
        const { deliveries } = await sdk().deliveries();
        return deliveries.every(({ status }) => status !== "pending") && deliveries.reverse();
      }),
    async results() {
      const actions = (await world.settled()).flatMap(({ actions }) => actions);
      return Promise.all(actions.map(async ({ runId }) => (await world.run(runId).ended()).result));
    },
    runCount: async () => (await world.steps.get("/runs")).body.runs.length,
  });
}

const OPENED = `verify = "github"
when = { path = "body.action", op = "eq", value = "opened" }
workflow = "echo"
title = "#\${body.issue.number}"
input = "\${body.issue.title}"`;

Deno.test("GitHub: JSON and forms, ping, when, and one run however a delivery is sent again", async () => {
  await using world = await createHookWorld([OPENED]);
  // Read as a form, this JSON would hold another payload.
  const first = await fromGithub("issues", openedIssue(1, "Ünï &payload=[]&"));
  const [body, headers] = first;
  expect((await world.deliver(first)).body).toEqual({ outcome: "stored", delivery_id: 1 });
  const repeats = [
    first,
    [body, { ...headers, "x-github-delivery": "another", "x-github-event": "discussion" }],
    [body, { ...headers, "content-type": "application/x-www-form-urlencoded" }],
    await fromGithub("issues", JSON.parse(body), { isForm: true }),
  ];
  for (const reply of await Promise.all(repeats.map(world.deliver))) {
    expect(reply.body).toEqual({ outcome: "duplicate", delivery_id: 1 });
  }
  await world.deliver(await fromGithub("issues", openedIssue(2, "a + b"), { isForm: true }));
  await world.deliver(await fromGithub("ping", githubExample("ping")));
  const labeled = await fromGithub("issues", githubExample("issues", "labeled"));
  expect((await world.deliver(labeled)).status).toBe(200);

  const forged = [
    await fromGithub("issues", openedIssue(3), { secret: "another" }),
    [`${body} `, headers],
    [body, { ...headers, "x-hub-signature-256": "sha256=" }],
    [body, {}],
  ];
  for (const one of forged) expect((await world.deliver(one)).status).toBe(401);
  expect((await world.post("/hooks/out", body, headers)).status).toBe(404);

  expect(await world.results()).toEqual(["Ünï &payload=[]&", "a + b"]);
  const deliveries = await world.settled();
  expect(deliveries).toMatchObject([
    { type: "issues.opened", status: "acted", repeats: 4, userId: "Codertocat" },
    { type: "issues.opened", status: "acted", repeats: 0 },
    { type: "ping", status: "ignored", reason: "The sender was testing the connection" },
    { status: "ignored", reason: "It does not match: body.action = opened" },
  ]);
  const run = world.steps.run({ run_id: deliveries[0].actions[0].runId });
  expect((await run.read()).title).toBe("#1");
  expect((await run.journal())[0].payload.by).toBe("webhook:in");
  expect(await world.runCount()).toBe(2);

  const detail = await world.sdk().delivery(1);
  expect(detail.body).toEqual(JSON.parse(body));
  expect(Object.keys(detail.headers)).toEqual([
    "user-agent",
    "x-github-delivery",
    "x-github-event",
  ]);
  const page = await world.sdk().deliveries({ webhook: "in", limit: 3 });
  const rest = await world.sdk().deliveries({ cursor: page.page.nextCursor });
  expect([page, rest].map((one) => one.deliveries.map(({ deliveryId }) => deliveryId)))
    .toEqual([[4, 3, 2], [1]]);
  expect((await world.sdk().list())[0].refused).toMatchObject({ count: 4 });
  expect(world.logged.filter(({ event }) => event === "delivery_refused")).toHaveLength(1);
  expect(JSON.stringify(world.logged)).not.toContain(SECRET);
});

Deno.test("Standard Webhooks: several signatures, the tolerance, retries and the challenge", async () => {
  await using world = await createHookWorld(['verify = "standard"\nworkflow = "echo"']);
  const statusOf = async (id, offMs, secrets) =>
    (await world.deliver(fromStandard(id, { type: id }, world.clock.nowMs() + offMs, secrets)))
      .status;
  const old = `whsec_${btoa("the secret before the rotation")}`;
  expect([
    await statusOf("a", 0, [old, SECRET]),
    await statusOf("a", 60_000),
    await statusOf("b", -300_000),
    await statusOf("c", -301_000),
    await statusOf("c", 301_000),
    await statusOf("c", 0, [old]),
  ]).toEqual([200, 200, 200, 401, 401, 401]);
  const [body, headers] = fromStandard("a", {}, world.clock.nowMs());
  expect((await world.deliver([body, { ...headers, "webhook-id": "d" }])).status).toBe(401);

  const reply = await world.deliver(["", { "webhook-challenge": "nonce" }]);
  expect(reply.headers.get("webhook-challenge-response"))
    .toBe(new Webhook(SECRET).endpointVerificationResponse("nonce"));
  expect(await world.results()).toEqual(['{"type":"a"}', '{"type":"b"}']);
});

Deno.test("Slack: its checks, retries, commands and clicks, each answered before it acts", async () => {
  await using world = await createHookWorld(['verify = "slack"\nworkflow = "echo"']);
  // No workflow is read until the end, so no reply can have waited for a run.
  const { state } = world.daemon.runtime.engine.forms;
  const [{ resolve }, slowDisk] = [state, Promise.withResolvers()];
  state.resolve = (...args) => slowDisk.promise.then(() => resolve(...args));
  const send = async (payload, offMs = 0) => {
    const { status, body } = await world.deliver(fromSlack(payload, world.clock.nowMs() + offMs));
    return status === 200 ? body : status;
  };
  const mention = { event_id: "Ev1", event: { type: "app_mention", user: "U1" } };
  const click = { type: "block_actions", user: { id: "U3" }, trigger_id: "2" };
  const replies = [
    await send({ token: "old", type: "url_verification", challenge: "3eZ" }),
    await send({ token: "old", ...mention }),
    await send({ ...mention, authorizations: [] }, 60_000),
    await send(new URLSearchParams({ token: "old", command: "/go", text: "a b", user_id: "U2" })),
    await send(new URLSearchParams({ payload: JSON.stringify(click) })),
    await send({ event_id: "Ev2" }, -301_000),
    (await world.deliver(["ssl_check=1&token=old"])).status,
    (await world.deliver(['{"type":"url_verification","challenge":"x"}'])).status,
  ];
  slowDisk.resolve();
  expect(replies).toEqual(["3eZ", "", "", "", "", 401, 200, 401]);
  expect((await world.results()).map((text) => JSON.parse(text)))
    .toEqual([mention, { command: "/go", text: "a b", user_id: "U2" }, click]);
  expect((await world.settled()).map(({ type, userId }) => [type, userId])).toEqual([
    ["url_verification", undefined],
    ["app_mention", "U1"],
    ["/go", "U2"],
    ["block_actions", "U3"],
  ]);
});

Deno.test("Slack: what a bot says or does starts a run only by a rule that asks for it", async () => {
  const rule = 'verify = "slack"\nworkflow = "echo"\n';
  const alerts = 'input = "alert"\nwhen = { path = "body.event.bot_id", op = "eq", value = "B2" }';
  await using world = await createHookWorld([`${rule}input = "any"`, rule + alerts]);
  const events = [
    { type: "message", user: "U0", bot_id: "B1" },
    { type: "message", subtype: "message_changed", message: { bot_id: "B1" } },
    { type: "reaction_added", user: "U0" },
    { type: "message", bot_id: "B2" },
    { type: "message", user: "U1" },
  ];
  const authorizations = [{ user_id: "U0", is_bot: true }];
  for (const event of events) {
    await world.deliver(fromSlack({ event, authorizations }, world.clock.nowMs()));
  }
  expect(await world.results()).toEqual(["alert", "any"]);
});

Deno.test("a token: the same body under another delivery id is no repeat", async () => {
  await using world = await createHookWorld(['verify = "token"\nevent = "e"\nkey = "k"']);
  const send = async (id) =>
    (await world.deliver(["go", { ...BEARER, "x-gitea-delivery": id }])).body.outcome;
  expect([await send("1"), await send("2"), await send("1")])
    .toEqual(["stored", "stored", "duplicate"]);
});

Deno.test("a token: repeats with and without a key, bad bodies, and who may read deliveries", async () => {
  const keys = [
    { key: "admin", scopes: ["admin"] },
    { key: "elsewhere", scopes: ["admin"], projects: ["other"] },
    { key: "reader", scopes: ["read"] },
  ];
  await using world = await createHookWorld(['verify = "token"\nworkflow = "echo"'], { keys });
  const send = async (body, headers = BEARER) => {
    const reply = await world.deliver([body, headers]);
    return reply.body.outcome ?? reply.status;
  };
  const keyed = (key) => ({ "x-gitlab-token": SECRET, "idempotency-key": key });
  expect([await send("go"), await send("go"), await send("go", keyed("k"))])
    .toEqual(["stored", "duplicate", "stored"]);
  world.clock.advance(5 * 60_000);
  expect([await send("go"), await send("other", keyed("k"))]).toEqual(["stored", "duplicate"]);
  const tooLarge = ReadableStream.from(Array(26).fill(Buffer.alloc(MiB, "a")));
  expect([
    await send("go", { authorization: "Bearer admin" }),
    await send('{"a":'),
    await send("[".repeat(200)),
    await send(new Uint8Array([0xff])),
    await send(tooLarge),
  ]).toEqual([401, 400, 400, 400, 413]);
  expect(await world.settled()).toHaveLength(3);
  expect(JSON.stringify(await world.sdk().delivery(2))).not.toContain(SECRET);

  const as = async (key, method, path) =>
    (await world.call(method, `/v1/api${path}`, undefined, { authorization: `Bearer ${key}` }))
      .status;
  expect([
    await as(SECRET, "GET", "/deliveries"),
    await as("elsewhere", "GET", "/deliveries/1"),
    await as("reader", "POST", "/deliveries/1/retry"),
    await as("admin", "POST", "/deliveries/1/retry"),
    await as("admin", "GET", "/deliveries/first"),
  ]).toEqual([401, 403, 403, 409, 404]);
});

Deno.test("a large delivery is stored in parts, and one that is cut short leaves none", async () => {
  await using world = await createHookWorld(['verify = "token"\nevent = "e"\nkey = "${body.key}"']);
  const body = { text: "€".repeat(MiB / 2), key: "last" };
  const send = (id) => world.deliver([JSON.stringify(body), { ...BEARER, "idempotency-key": id }]);
  const { store } = world.daemon;
  const { addPart, insert, deleteUnownedContent } = store.deliveries;
  const unowned = () => {
    const { deliveries, transact } = world.daemon.store;
    return transact(() => deliveries.deleteUnownedContent.count({}));
  };
  const [{ run }, { one }, sizes] = [addPart, insert, []];
  addPart.run = (part) => (sizes.push(part.bytes.length), run(part));
  expect([(await send("1")).body.outcome, (await send("1")).body.outcome])
    .toEqual(["stored", "duplicate"]);
  expect([sizes.length, sizes[0]]).toEqual([2, MiB]);
  expect(await world.settled()).toMatchObject([{ status: "acted" }]);

  insert.one = () => one({});
  expect([(await send("2")).status, await unowned()]).toEqual([500, 0]);
  // As after a crash, nothing tidies up until the next start.
  deleteUnownedContent.run = () => {};
  await send("2");
  await world.restart();
  expect(await unowned()).toBe(0);
  expect((await send("2")).body.outcome).toBe("stored");
  expect((await world.sdk().delivery(1)).body).toEqual(body);
});

Deno.test("large bodies that arrive at once are capped, and shut out no small one", async () => {
  const timeouts = { clock: systemClock, requestTimeoutMs: 30_000 };
  const read = (body) =>
    readUnverified(new Request("http://localhost", { method: "POST", body }), timeouts);
  const [large, rest] = [new Uint8Array(25 * MiB), Promise.withResolvers()];
  let arrived = 0;
  const stalled = [1, 2, 3, 4].map(() =>
    read(ReadableStream.from(async function* () {
      yield large;
      arrived++;
      await rest.promise;
      throw new Error("hung up");
    }()))
  );
  await until(() => arrived === 4);
  await expect(read(new Uint8Array(MiB))).rejects.toMatchObject({ code: "unavailable" });
  expect(await read("small")).toHaveLength(5);
  rest.resolve();
  await Promise.allSettled(stalled);
  expect((await read(new Uint8Array(MiB))).length).toBe(MiB);
});

sqliteTest("each rule acts once, and what cannot act says why until it is retried", async () => {
  const tables = [
    'verify = "token"\nworkflow = "echo"\ninput = "${body.text}"',
    'workflow = "later"',
    'event = "go"\nkey = "pr-${body.pr}"\ninput = "${body.pr}"',
  ];
  await using world = await createHookWorld(tables);
  const waiter = await world.steps.begin([waitFor("w", { key: "pr-1" })]);
  for (const body of [{ text: "hi", pr: 1 }, { text: "ho", pr: 2 }, {}]) {
    await world.deliver([body, BEARER]);
  }
  const [woke, parked, empty] = await world.settled();
  expect(woke).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("Cannot start later"),
    actions: [{ outcome: "delivered", runId: waiter.id }, { outcome: "started" }],
  });
  expect(parked.actions[0].outcome).toBe("parked");
  expect(empty.reason).toMatch(/echo: the delivery has no body.text.*go: .* no body.pr/);
  expect((await waiter.ended()).status).toBe("succeeded");
  expect((await world.steps.get("/audit?action=publish_event")).body.map(({ by }) => by))
    .toEqual(["webhook:in", "webhook:in"]);

  await world.steps.define("later", {
    steps: [waitFor("w")],
    input_schema: { type: "object", required: ["text"] },
  });
  expect((await world.sdk().retry(woke.deliveryId)).status).toBe("acted");
  await world.deliver([{ text: "ho", pr: 2 }, BEARER]);
  expect((await world.sdk().retry(empty.deliveryId)).reason).toMatch(/later: input.*text/);
  expect((await world.settled()).map(({ status }) => status)).toEqual(["acted", "acted", "failed"]);
  expect(await world.runCount()).toBe(5);

  // As a crash leaves it: one delivery has acted and is not yet marked, and one has yet to act.
  const whileDown = () => {
    using db = new DatabaseSync(world.pool.storeFile);
    db.exec("UPDATE deliveries SET status = 'pending', reason = NULL WHERE id <> 2");
  };
  await world.restart({ whileDown, webhooks: webhooksFrom([tables[0].replace(".text", "")]) });
  expect((await world.settled()).map(({ status }) => status)).toEqual(["acted", "acted", "acted"]);
  expect(await world.runCount()).toBe(6);
});

Deno.test("a delivery starts a code workflow, which gets its input as data", async () => {
  const webhooks = webhooksFrom(['verify = "token"\nworkflow = "add"\ninput.n = "${body.n}"']);
  await using studio = await createStudio({ webhooks });
  await studio.work([workflow({ id: "add" }, (ctx, { n }) => ctx.step("one", () => n + 1))]);
  await studio.world.post("/hooks/in", { n: 2 }, BEARER);
  const started = await until(async () => (await studio.ray.webhooks.delivery(1)).actions[0]);
  expect((await studio.ended(started)).run.output).toBe(3);
});

Deno.test("a workflow that was broken at start-up is named as broken, and acts once it is mended", async () => {
  const files = { ...ECHO, "echo/workflow.yaml": "name: [" };
  await using world = await createHookWorld(['verify = "token"\nworkflow = "echo"'], {}, files);
  await world.deliver(["hi", BEARER]);
  expect((await world.settled())[0].reason).toMatch(/is broken: .*workflow.yaml:/);
  Deno.writeTextFileSync(world.folder.path("echo/workflow.yaml"), "");
  await world.sdk().retry(1);
  expect(await world.results()).toEqual(["hi"]);
});

sqliteTest(
  "deliveries go with their run, their user or their age, and still never act twice",
  async () => {
    await using world = await createHookWorld([OPENED]);
    const by = (login, payload) => fromGithub("issues", { ...payload, sender: { login } });
    const sent = [
      await by("approver", openedIssue(1)),
      await by("author", openedIssue(2, "what author wrote")),
      await by("author", { action: "edited", text: "what author wrote" }),
      await by("approver", openedIssue(4)),
      await by("approver", { action: "opened" }),
    ];
    for (const one of sent) await world.deliver(one);
    await world.results();
    const ids = async () => (await world.settled()).map(({ deliveryId }) => deliveryId);

    await world.call("DELETE", `/runs/${(await world.settled())[0].actions[0].runId}`);
    expect((await world.call("DELETE", "/v1/api/subjects/author")).body)
      .toMatchObject({ runs_erased: 1, deliveries_erased: 2 });
    expect(await ids()).toEqual([4, 5]);
    expect(Buffer.from(Deno.readFileSync(world.pool.storeFile)).includes("author wrote")).toBe(
      false,
    );

    await world.restart({ downMs: 31 * DAY_MS });
    await until(async () => (await ids()).length < 2);
    await world.daemon.maintenance.settled();
    expect(await ids()).toEqual([5]);
    await world.restart({ maintenance: { retention: { days: 7 } } });
    await until(async () => (await ids()).length === 0);
    for (const one of sent) {
      expect((await world.deliver(one)).body).toEqual({
        outcome: "duplicate",
      });
    }
  },
);

Deno.test("a webhook's config is refused with its line and the fix", () => {
  const refusalOf = (...args) => {
    try {
      return webhooksFrom(...args);
    } catch (error) {
      return explain(error);
    }
  };
  const valid = 'verify = "token"\nworkflow = "w"\n';
  const cases = [
    [['workflow = "w"'], "verify is missing"],
    [['verify = "token"'], "workflow is missing"],
    [['verify = "token"\nevent = "e"'], "key is missing"],
    [[valid, 'verify = "slack"\nworkflow = "w"'], ":8: verify must be the same"],
    [[`${valid}secret = "s"`], ':5: unknown key "secret"'],
    [[`${valid}input = { a = "\${issue}" }`], ':5: input reads "issue"'],
    [[`${valid}input = "\${headers.authorization}"`], "which is not kept"],
    [[`${valid}when = { path = "action", op = "eq", value = 1 }`], 'when reads "action"'],
    [[`${valid}when = { path = "body.a", op = "is", value = 1 }`], "when.op: must be one of eq"],
    [[`${valid}when = "body.a == 1"`], ":5: when must be a condition"],
    [['verify = "token"\nworkflow = "${body.w}"'], "a sender may not choose it"],
  ];
  for (const [tables, said] of cases) expect(refusalOf(tables)).toContain(said);
  expect(refusalOf([valid], "")).toContain("is missing. Set RAY_WEBHOOK_IN");
  expect(refusalOf([valid], "short")).toContain("16 or more");
  expect(refusalOf(['verify = "standard"\nworkflow = "w"'], "no base64")).toContain("whsec_");
});
