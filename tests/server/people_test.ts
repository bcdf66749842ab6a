import { expect } from "expect";
import { addKey, keySourceOf, loadSecrets, revokeKey } from "../../cli/project/keys_file.ts";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { createFolder } from "../support/folder.ts";
import { httpClient } from "../support/http.ts";
import { createStepsWorld, stepsClient, task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";

const SCOPES = {
  root: ["admin"],
  approver: ["read", "execute"],
  author: ["read", "execute"],
  ci: ["start"],
  phone: ["answer"],
  bot: ["read", "answer"],
};
const KEYS = Object.entries(SCOPES)
  .map(([name, scopes]) => ({ key: `${name}-key`, name, scopes, act_as: name === "bot" }));

function clientOf(world, key, headers) {
  const api = httpClient(() => world.url, { authorization: `Bearer ${key}`, ...headers });
  return { ...api, steps: stepsClient(api) };
}

async function createTeam(files) {
  const world = await createStepsWorld({ keys: KEYS }, files);
  const clients = KEYS.map(({ name, key }) => [name, clientOf(world, key)]);
  return Object.assign(world, Object.fromEntries(clients));
}

const acts = async (run) =>
  (await run.journal()).filter(({ payload }) => payload.by)
    .map(({ kind, payload }) => `${kind} ${payload.by}`);

const RELEASE = {
  "release/START.sh": `echo '<ask who="approver, ops" choices="yes:SHIP,no:FIX">Ship?</ask>'`,
  "release/SHIP.sh": 'echo "<result>shipped for $RAY_ANSWERED_BY</result>"',
  "release/FIX.sh": "exit 1",
};

Deno.test("the journal and the audit log say who did each thing, and each scope does only its own", async () => {
  await using team = await createTeam();
  const { root, approver, author, ci, phone } = team;
  const body = [waitFor("first"), waitFor("second", { key: "parked" }), {
    id: "ok",
    kind: "ask",
    question: "Well?",
  }, task("last")];
  await root.steps.define("flow", body);
  const { id, path, first } = await ci.steps.start("flow");
  const run = root.steps.run(first);
  expect(first.started_by).toBe("ci");
  expect((await phone.steps.post("/runs", { definition_id: "flow" })).status).toBe(403);
  expect((await phone.steps.post(`${path}/signal`, { event: "go" })).status).toBe(403);
  await author.steps.publish({ key: "parked" });
  await approver.steps.post(`${path}/signal`, { event: "go" });
  for (const act of ["asks/ok", "cancel", "retry"]) {
    expect((await ci.steps.post(`${path}/${act}`, {})).status).toBe(403);
  }
  expect((await phone.steps.post(`${path}/signal`, { event: "ok", payload: "y" })).status).toBe(
    200,
  );
  expect((await run.detail()).attempts[2].output).toEqual({ text: "y", by: "phone" });
  await root.steps.define("flow", [...body, task("more")]);
  await approver.steps.post(`${path}/move`, {});
  await author.steps.post(`${path}/cancel`);
  await approver.steps.post(`${path}/retry`, {});
  const fork = (await author.steps.post(`${path}/fork`, { at: "last" })).body;

  expect(await acts(run)).toEqual([
    "run_started ci",
    "run_resumed approver",
    "run_resumed author",
    "run_resumed phone",
    "run_moved approver",
    "run_ended author",
    "run_reopened approver",
  ]);
  expect(await acts(root.steps.run(fork))).toEqual(["run_started author"]);
  const audit = (await root.steps.get("/audit")).body.toReversed();
  expect(
    audit.filter(({ by, result }) => by !== "root" && result === "allowed")
      .map(({ action, by }) => `${action} ${by}`),
  ).toEqual([
    "start_run ci",
    "publish_event author",
    "signal_run approver",
    "answer_ask phone",
    "move_run approver",
    "cancel_run author",
    "retry_run approver",
    "fork_run author",
  ]);
  expect(audit.slice(0, 2)).toMatchObject([
    { resource: id },
    { action: "start_run", by: "phone", result: "refused" },
  ]);
});

Deno.test("a key that may only start cannot read another's run by guessing its idempotency key", async () => {
  await using team = await createTeam();
  const { root, approver, author, ci } = team;
  await root.steps.define("flow", [task("a")]);
  const start = (api, key) =>
    api.steps.post("/runs", { definition_id: "flow", input: "private", idempotency_key: key });
  await start(approver, "hers");
  await start(ci, "its");
  const replies = [await start(ci, "hers"), await start(ci, "its"), await start(author, "hers")];
  expect(replies.map(({ status, body }) => [status, body.input]))
    .toEqual([[409, undefined], [200, "private"], [200, "private"]]);
});

Deno.test("only those whom an ask names answer it, in person or through a key that acts as them", async () => {
  await using team = await createTeam({
    ...RELEASE,
    "open/START.sh": `echo '<ask next="START">Anyone?</ask>'`,
  });
  const { approver, author } = team;
  const as = (key, person) => clientOf(team, key, { "x-forwarded-user": person });
  await (await author.start("open")).nextAsk();
  const run = await author.start("release");
  const ask = await run.nextAsk();
  const inboxOf = async ({ steps }) => {
    const { asks, total } = (await steps.get("/asks?for_me=true")).body;
    return [total, ...asks.map(({ prompt }) => prompt)];
  };
  expect(await inboxOf(author)).toEqual([1, "Anyone?"]);
  expect(await inboxOf(approver)).toEqual([2, "Anyone?", "Ship?"]);
  expect(await inboxOf(as("bot-key", "an"))).toEqual([1, "Anyone?"]);

  const form = new FormData();
  form.set("choice", "yes");
  for (const api of [author, team.bot, as("bot-key", "author"), as("author-key", "approver")]) {
    const refusals = [
      await api.post(ask.path, { choice: "yes" }),
      await api.post(ask.path, form),
      await api.post(`/v1/api${run.path}/signal`, { event: ask.ask_id, choice: "yes" }),
    ];
    expect(refusals.map(({ status }) => status)).toEqual([403, 403, 403]);
    expect(refusals[0].body.error).toContain("it is for approver, ops");
  }
  expect((await as("bot-key", "schedule:x").post(ask.path, { choice: "yes" })).status).toBe(400);

  const bot = new Rayline({ endpoint: team.url, apiKey: "bot-key", actAs: "ops" });
  await bot.asks.answer(run.id, ask.ask_id, { choice: "yes" });
  expect((await run.ended()).result).toBe("shipped for ops");
  expect((await bot.asks.outcome(run.id, ask.ask_id)).by).toBe("ops");
});

Deno.test("no retry or fork takes a run past an ask for a key that the ask does not name", async () => {
  await using team = await createTeam({
    ...RELEASE,
    "early/START.sh": "exit 1",
    "early/ASK.sh": RELEASE["release/START.sh"],
    "early/SHIP.sh": RELEASE["release/SHIP.sh"],
    "early/FIX.sh": "exit 1",
  });
  const { root, approver, author } = team;
  const statusOf = async (api, id, act, body) =>
    (await api.steps.post(`/runs/${id}/${act}`, body)).status;

  // Before the ask has opened, while it is open, and after a no.
  const early = await author.start("early");
  await early.ended();
  expect(await statusOf(author, early.id, "retry", { goto: "SHIP" })).toBe(403);
  const run = await author.start("release");
  await run.nextAsk();
  await run.cancel();
  expect(await statusOf(author, run.id, "retry", { goto: "SHIP" })).toBe(403);
  expect(await statusOf(author, run.id, "retry", {})).toBe(200);
  await (await approver.run(run.id).nextAsk()).answer("no");
  await run.ended();
  expect(await statusOf(author, run.id, "retry", { output: "done" })).toBe(403);
  expect(await statusOf(approver, run.id, "retry", { goto: "SHIP" })).toBe(200);
  await run.ended();

  expect(await statusOf(author, run.id, "fork", { at: "SHIP" })).toBe(403);
  const again = (await author.steps.post(`/runs/${run.id}/fork`, { at: "START" })).body;
  expect((await author.run(again.run_id).nextAsk()).who).toEqual(["approver", "ops"]);
  const past = (await approver.steps.post(`/runs/${run.id}/fork`, { at: "SHIP" })).body;
  await author.run(past.run_id).ended();
  expect(await statusOf(author, past.run_id, "fork", { at: "SHIP" })).toBe(403);

  // An ask in a child run, and one that the workflow gained after the run had gone by.
  const gate = { id: "gate", kind: "ask", question: "Go?", who: ["approver"] };
  await root.steps.define("child", [gate]);
  const parent = await root.steps.begin([
    { id: "sub", kind: "subworkflow", definition: "child" },
    task("ship"),
  ]);
  const { asks } = (await approver.steps.get("/asks")).body;
  await approver.steps.post(`/runs/${asks.at(-1).run_id}/asks/gate`, { response: "ok" });
  expect(await statusOf(author, parent.id, "fork", { at: "ship" })).toBe(403);
  expect(await statusOf(author, parent.id, "fork", { at: "sub" })).toBe(200);
  const old = await root.steps.begin([task("ship")]);
  await root.steps.define("flow", [gate, task("ship")]);
  expect(await statusOf(author, old.id, "fork", { at: "ship" })).toBe(403);
  const gated = await author.steps.start("flow");
  expect(await statusOf(author, gated.id, "move", { version: old.first.definition_version })).toBe(
    403,
  );
});

Deno.test("a function's ask takes who and gives by, and its budget and forks are guarded too", async () => {
  await using team = await createTeam();
  const { approver, author } = team;
  const flow = workflow({ id: "flow", limits: { maxCostUsd: 5 } }, async (ctx) => {
    const { by } = await ctx.ask("gate", { question: "Go?", who: ["approver"] });
    return ctx.step("ship", () => by);
  });
  const worker = new Worker(new Rayline({ endpoint: team.url, apiKey: "root-key" }));
  await worker.register(flow).start();
  await using _ = { [Symbol.asyncDispose]: () => worker.stop() };
  const run = await author.steps.start("flow");
  await until(async () => (await run.detail()).waits.length > 0);
  const statusOf = async (api, path, body) => (await api.steps.post(path, body)).status;
  expect(await statusOf(author, `${run.path}/asks/gate`, { response: "y" })).toBe(403);
  expect(await statusOf(approver, `${run.path}/asks/gate`, { response: "y" })).toBe(200);
  expect((await run.ended()).output).toBe("approver");
  expect(await statusOf(author, `${run.path}/fork`, { at: "ship" })).toBe(403);
  expect(await statusOf(author, `${run.path}/fork`, { at: "gate" })).toBe(200);
  expect(await statusOf(author, "/runs", { definition_id: "flow", max_cost_usd: 6 })).toBe(403);
});

Deno.test("only an admin raises a budget past the configured one: by start, retry, fork or child", async () => {
  const START = `echo '<ask next="START">More?</ask>'`;
  await using team = await createTeam({
    "five/START.sh": START,
    "five/workflow.yaml": "default_budget: 5",
    "plain/START.sh": START,
  });
  const { root, author } = team;
  await root.steps.define("steps", { steps: [task("a")], limits: { max_cost_usd: 5 } });
  const budgetOf = async (api, path, body) => {
    const reply = await api.steps.post(path, body);
    return reply.status === 200 ? reply.body.max_cost_usd : `${reply.status} ${reply.body.reason}`;
  };
  for (const [id, at] of [["five", "START"], ["steps", "a"]]) {
    const start = { definition_id: id, max_cost_usd: 5.01 };
    expect(await budgetOf(author, "/runs", start)).toBe("403 budget");
    const run = await author.steps.start(id, { max_cost_usd: 1 });
    await until(async () => (await run.attempts()).length > 0);
    const retry = (api, usd) =>
      run.cancel().then(() => budgetOf(api, `${run.path}/retry`, { max_cost_usd: usd }));
    expect([
      await retry(author, 6),
      await retry(author, 5),
      await retry(root, 100),
      await retry(author),
    ])
      .toEqual(["403 budget", 5, 100, 100]);
    const fork = (api, usd) => budgetOf(api, `${run.path}/fork`, { at, max_cost_usd: usd });
    expect([await fork(author, 6), await fork(author), await fork(root)]).toEqual([
      "403 budget",
      5,
      100,
    ]);
  }
  expect((await author.post("/runs", { workflow_id: "plain", budget: 21 })).status).toBe(403);

  // A parent with no budget of its own takes any, and that raises no child's.
  for (const [child, usd] of [["plain", 20], ["five", 5]]) {
    await root.steps.define("parent", [{ id: "sub", kind: "subworkflow", definition: child }]);
    const parent = await author.steps.start("parent", { max_cost_usd: 1000 });
    await parent.cancel();
    expect(await budgetOf(author, `${parent.path}/retry`, { max_cost_usd: 2000 })).toBe(2000);
    const { children } = (await author.steps.get(`${parent.path}/overview`)).body;
    expect(children.map((one) => one.max_cost_usd)).toEqual([usd]);
  }
});

Deno.test("a key works once it is added, and revoking it ends its streams and long polls", async () => {
  using home = createFolder({
    "keys.toml": '# Ours.\nnotify_url = "http://x"\n\n[[key]]\nkey = "root"\nscopes = ["admin"]\n',
  });
  const project = { homeDir: home.dir };
  await using world = await createStepsWorld({
    keys: loadSecrets(project).key,
    keySource: keySourceOf(project, []),
    isPersonal: true,
  });
  const { key } = addKey(project, { name: "approver", scopes: ["read", "worker"] });
  Deno.writeTextFileSync(home.path("keys.toml"), '\n# Theirs.\n[webhook_secrets]\na = "b"\n', {
    append: true,
  });
  const approver = clientOf(world, key);
  expect((await approver.steps.get("/session")).body).toMatchObject({ name: "approver" });
  // This daemon's steps are unconfined, so the key works for its own user alone.
  const relayed = await approver.get("/runs", { "x-forwarded-for": "192.0.2.1" });
  expect([relayed.status, relayed.body.error]).toEqual([403, expect.stringContaining("Restart")]);

  const streams = await Promise.all(
    ["/events", "/v1/api/changes"].map((path) => approver.send(path)),
  );
  const poll = approver.steps.post("/steps/claim", { worker_id: "w", max: 1, wait_ms: 20_000 });
  await until(() => !world.daemon.runtime.engine.waitingClaims.isEmpty);
  revokeKey(project, "approver");
  await Promise.all([poll, ...streams.map((stream) => stream.text())]);
  expect((await approver.get("/runs")).body.error).toContain("revoked");
  expect(Deno.readTextFileSync(home.path("keys.toml"))).toBe(
    '# Ours.\nnotify_url = "http://x"\n\n[[key]]\nkey = "root"\nscopes = ["admin"]\n\n# Theirs.\n[webhook_secrets]\na = "b"\n',
  );

  // A broken file changes nothing, and an empty one opens nothing.
  const root = clientOf(world, "root");
  Deno.writeTextFileSync(home.path("draft"), "[[key");
  Deno.renameSync(home.path("draft"), home.path("keys.toml"));
  expect((await root.get("/runs")).status).toBe(200);
  expect(world.logged.at(-1).message).toContain("The keys stay as they were");
  Deno.removeSync(home.path("keys.toml"));
  expect([(await root.get("/runs")).status, (await world.get("/runs")).status]).toEqual([401, 401]);
});
