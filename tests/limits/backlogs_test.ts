// Limits that take a model, a day or millions of rows to reach, so the daemon is in this process.
// The clock or a counter is moved up to them.

import { expect } from "expect";
import { DAY_MS, MiB } from "../../core/base/limits.ts";
import { watchWorkflows } from "../../core/services/workflow_watch.ts";
import { KnownSecrets } from "../../core/base/secrets/known_secrets.ts";
import { SpanSender } from "../../sdk/worker/span_sender.ts";
import { loopbackServer } from "../states/scopes/workshop.ts";
import { scriptedBackend } from "../support/scripted_backend.ts";
import { runSql } from "../support/sqlite.ts";
import { createStepsWorld, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";
import { createLab, span } from "../traces/lab.ts";
import { times } from "./capped.ts";

Deno.test("a body that does not arrive in 30 s is given up", async () => {
  await using world = await createStepsWorld();
  let reply;
  const sent = world.steps.post(
    "/runs",
    new ReadableStream({ start: (out) => out.enqueue(new Uint8Array(1)) }),
  )
    .then((answer) => reply = answer);
  await until(() => (world.clock.advance(30_000), reply));
  expect(await sent).toMatchObject({ status: 503 });
  expect(reply.headers.get("connection")).toBe("close");
  expect(JSON.stringify(reply.body)).toContain("within 30 s");
});

Deno.test("an event's id and an ingest_key are remembered for a day", async () => {
  await using lab = await createLab();
  const repeat = async () => [
    await lab.steps.publish({ event_id: "e" }),
    (await lab.post("/v1/ingest", { spans: [span(1, 1)], ingest_key: "k" })).body.duplicate,
  ];
  await repeat();
  lab.clock.advance(DAY_MS - 1);
  expect(await repeat()).toEqual(["duplicate", 1]);
  lab.clock.advance(2);
  expect(await repeat()).toEqual(["parked", 0]);
});

Deno.test("a full trace takes no further span", async () => {
  await using lab = await createLab();
  await lab.ingest(span(1, 1));
  runSql(
    lab.pool.traceFile,
    `UPDATE traces SET summary_json = json_set(summary_json, '$.spanCount', ${2 ** 22 - 1})`,
  );
  await lab.ingest(span(1, 2), span(1, 3));
  expect((await lab.trace(1)).spans.map(({ name }) => name)).toEqual(["span 1", "span 2"]);
});

Deno.test("a span that 100,000 newer ones wait behind is not forwarded", async () => {
  await using collector = loopbackServer(() => new Response(null, { status: 503 }));
  await using lab = await createLab({
    tracing: { forward: { url: collector.origin, headers: [] } },
  });
  const queued = () =>
    runSql(lab.pool.traceFile, "SELECT id FROM forward_queue").map(({ id }) => id);
  await lab.ingest(span(1, 1), span(1, 2));
  runSql(
    lab.pool.traceFile,
    "UPDATE sqlite_sequence SET seq = 100000 WHERE name = 'forward_queue'",
  );
  await lab.ingest(span(1, 3));
  expect(queued().sort((a, b) => a - b)).toEqual([2, 100_001]);
});

Deno.test("a notification is cut, and is dropped behind 10,000 others or after a day", async () => {
  await using webhook = loopbackServer(() => new Response(null, { status: 500 }));
  await using world = await createStepsWorld({ notify: { url: webhook.origin } });
  const unsent = () => runSql(world.pool.storeFile, "SELECT * FROM notifications ORDER BY id");
  async function failRun() {
    await world.steps.begin([task("a")]);
    await (await world.steps.lease()).fail("fatal", { message: "x ".repeat(5000) });
    world.clock.advance(10_000);
    await until(() => unsent().at(-1).is_held === 0);
  }
  for (let count = 0; count < 3; count++) await failRun();
  await until(() => unsent()[0].tries > 0);
  expect(JSON.parse(unsent()[0].body).text.length).toBeLessThan(1200);

  runSql(world.pool.storeFile, "UPDATE notifications SET id = 10000 WHERE id = 3");
  await failRun();
  expect(unsent().map(({ id }) => id)).toEqual([2, 10_000, 10_001]);

  world.clock.advance(DAY_MS + 1);
  await until(() => unsent().length === 0);
});

Deno.test("a worker drops new spans past 10,000, or past 8 million characters, and says so", async () => {
  async function sentOf(spans) {
    const [sent, reports] = [[], []];
    const sendRepeatably = (_method, _path, { json }) => sent.push(...JSON.parse(json).spans);
    const sender = new SpanSender({ sendRepeatably }, (error) => reports.push(error.message));
    for (const span of spans) sender.add(span);
    await sender.close(60_000);
    expect(reports).toEqual([expect.stringContaining("dropped")]);
    return sent.map(({ name }) => name);
  }
  const huge = { name: "huge", input: "x".repeat(9_000_000) };
  expect(await sentOf([huge, ...times(10_000, () => ({}))])).toContain("huge");
  expect(await sentOf(times(10_001, (name) => ({ name })))).toEqual(times(10_000, Number));
  expect(await sentOf(times(9, (name) => ({ name, input: "x".repeat(990_000) })))).toEqual(
    times(8, Number),
  );
});

Deno.test("a typed answer that is too large, too deep or too slow to check gets a reminder", async () => {
  const tooLarge = JSON.stringify("a".repeat(16 * MiB));
  const tooDeep = "[".repeat(513) + "]".repeat(513);
  const replies = [tooLarge, tooDeep, '"a"', `"${"a".repeat(99)}!"`, '"a"'];
  const files = { "flow/START.md": '---\noutput: { pattern: "^(a+)+$" }\n---\nSay a.' };
  await using world = await createWorld(files, { model: () => replies.shift() });
  for (const _ of [1, 2]) {
    expect((await (await world.start("flow")).ended()).status).toBe("completed");
  }
  const reminders = world.turns.map(({ prompt }) => /16 MiB|512 deep|500 ms/.exec(prompt)?.[0]);
  expect(reminders).toEqual([undefined, "16 MiB", "512 deep", undefined, "500 ms"]);
});

Deno.test("an agent's message that is too large for the journal leaves its type there", async () => {
  const { runTurn } = scriptedBackend(() => "<result>done</result>");
  const claude = {
    async runTurn(slot, turn, observe) {
      await observe({ kind: "message", message: { type: "user", image: "x".repeat(MiB) } });
      return await runTurn(slot, turn, observe);
    },
  };
  await using world = await createWorld({ "flow/START.md": "Look." }, { backends: { claude } });
  const { JSONObject } = await (await world.start("flow")).event("claude_stream_output");
  expect(JSONObject).toEqual({ type: "user", truncated: true });
});

Deno.test("a trace remembers 1,000 secrets, of 6 to 2,048 characters", () => {
  const known = new KnownSecrets();
  for (const length of [5, 6, 2048, 2049]) known.learn("x".repeat(length));
  expect(known.count).toBe(2);
  for (const secret of times(1000, (at) => `secret${at}`)) known.learn(secret);
  expect(known.toStored()).toHaveLength(1000);
});

Deno.test("past 256 folders the daemon stops watching, and still finds a workflow", async () => {
  await using world = await createWorld(Object.fromEntries(times(257, (at) => [`d${at}/a`, ""])));
  await using _ = watchWorkflows(world.daemon);
  await until(() => world.logged.some(({ message }) => message.includes("over 256 folders")));
  world.folder.write({ "new/workflow.yaml": "", "new/START.sh": "echo '<result></result>'" });
  expect((await (await world.start("new")).ended()).status).toBe("completed");
});
