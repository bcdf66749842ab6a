import { expect } from "expect";
import { RunFailedError, WaitTimeoutError, workflow } from "../../sdk/mod.ts";
import { until } from "../support/until.ts";
import { createStudio, cutOff } from "./studio.ts";

const approval = workflow({ id: "approval" })
  .waitFor("answer", { event: "approved", key: "${input.ticket_id}", timeoutMs: 60_000 })
  .output("${steps.answer.output}");

async function withApproval(options) {
  const studio = await createStudio(options);
  await studio.ray.definitions.create(approval);
  return studio;
}

Deno.test("definitions are stored, listed and read in the client's project", async () => {
  await using studio = await createStudio({ project: "shop" });
  const { definitions } = studio.ray;

  expect(await definitions.create(approval)).toEqual({
    id: "approval",
    version: 1,
    assigned: true,
  });
  await definitions.create(approval.output("other").document());

  expect((await definitions.list({ id: "approval" })).map(({ version }) => version)).toEqual([
    2,
    1,
  ]);
  expect(await definitions.get("approval", { version: 1 })).toMatchObject({
    project: "shop",
    body: approval.document().body,
    createdAt: expect.any(String),
  });
});

Deno.test("a run's own data keeps its keys, all the way there and back", async () => {
  await using studio = await withApproval({ project: "shop" });
  const { runs, events } = studio.ray;
  const input = { ticket_id: "T1", camelKey: { snake_key: 1 } };
  const payload = { approved_by: "ops", viaHook: true };

  const { runId } = await runs.start({
    definitionId: "approval",
    input,
    correlation: { userId: "u" },
  });
  expect((await runs.get(runId)).waits).toMatchObject([{ stepKey: "answer", key: "T1" }]);
  expect(await events.publish({ event: "approved", key: "T1", payload })).toMatchObject({
    outcome: "delivered",
  });

  expect(await runs.wait(runId)).toMatchObject({
    status: "succeeded",
    output: payload,
    costUsd: 0,
    run: { input, correlation: { userId: "u", project: "shop" } },
  });
  expect(await runs.list({ definitionId: "approval" })).toMatchObject({
    runs: [{ runId }],
    page: { hasMore: false },
  });
  expect(await runs.events(runId, { limit: 1 })).toMatchObject({
    events: [{ runId, kind: "run_started", payload: { definition_id: "approval" } }],
    hasMore: true,
  });
});

Deno.test("a start and a signal whose answers are lost each act once", async () => {
  await using studio = await withApproval();
  const { runs } = studio.ray;
  studio.intercept = ({ path, body }, passOn) =>
    body && studio.sentTo(path).length === 1 ? passOn().then(cutOff) : passOn();

  const { runId } = await studio.start(approval);

  expect(await runs.signal(runId, { event: "approved" })).toMatchObject({ outcome: "duplicate" });
  expect((await runs.list()).runs).toMatchObject([{ runId, status: "succeeded" }]);
});

Deno.test("wait gives up at its timeout or signal, and throws for a cancelled run", async () => {
  await using studio = await withApproval();
  const { runs } = studio.ray;
  const timedOut = await runs.startAndWait({ definitionId: "approval", timeoutMs: 0 }).catch((
    error,
  ) => error);
  expect(timedOut).toBeInstanceOf(WaitTimeoutError);
  const { runId } = timedOut;
  await expect(runs.wait(runId, { signal: AbortSignal.abort("enough") })).rejects.toBe("enough");

  expect(await runs.cancel(runId)).toMatchObject({ status: "cancelled" });

  const failure = await runs.wait(runId).catch((error) => error);
  expect(failure).toBeInstanceOf(RunFailedError);
  expect(failure).toMatchObject({ runStatus: "cancelled", run: { runId } });
  await expect(runs.wait("run_unknown")).rejects.toMatchObject({ status: 404 });
});

Deno.test("watch and startAndWait ride out a restart, and watch repeats nothing", async () => {
  await using studio = await withApproval();
  const { runs } = studio.ray;
  const result = runs.startAndWait({ definitionId: "approval" });
  const { runId } = await until(async () => (await runs.list()).runs[0]);
  const seen = [];
  const watching = (async () => {
    for await (const event of runs.watch(runId)) seen.push(event);
  })();
  await until(() => seen.some(({ kind }) => kind === "run_waiting"));

  await studio.restart();
  await runs.signal(runId, { event: "approved", payload: "yes" });
  await watching;

  expect(await result).toMatchObject({ output: "yes", run: { runId } });
  expect(seen).toEqual((await runs.events(runId)).events);
  expect(await Array.fromAsync(runs.watch(runId, { after: seen.at(-1).seq }))).toEqual([]);
});

Deno.test("the same calls start, answer and await a state workflow", async () => {
  await using studio = await createStudio({
    files: {
      "refund/START.sh": `echo '<ask next="DONE.sh">Refund?</ask>'`,
      "refund/DONE.sh": `echo "<result>refunded</result>"`,
    },
  });
  const { runs } = studio.ray;
  const { runId } = await runs.start({ definitionId: "refund" });
  const ask = await until(async () => (await runs.get(runId)).waits[0]);
  expect(ask.prompt).toBe("Refund?");

  await runs.signal(runId, { event: ask.event, payload: "yes" });

  expect(await runs.wait(runId)).toMatchObject({ status: "succeeded", output: "refunded" });
});

Deno.test("a client moves a run, cancels it with no clean-up, and records its step as done", async () => {
  await using studio = await createStudio({
    files: {
      "job/workflow.yaml": "finally: CLEAN",
      "job/START.sh": "sleep 600; echo '<result></result>'",
      "job/CLEAN.sh": "echo '<result></result>'",
    },
  });
  const { runs } = studio.ray;
  const { runId } = await runs.start({ definitionId: "job" });
  expect(await runs.move(runId, { dryRun: true })).toMatchObject({ dryRun: true, toVersion: 1 });
  expect((await runs.cancel(runId, { force: true })).cleanup).toEqual({ status: "skipped" });
  await runs.retry(runId, { output: { paidBy: "card" } });
  expect((await runs.wait(runId)).output).toBe('{"paidBy":"card"}');
});

Deno.test("an ask is listed and answered in its project, and its data keeps its keys", async () => {
  await using studio = await createStudio({ project: "shop" });
  const { asks, definitions, runs } = studio.ray;
  const schema = { type: "object", properties: { due_days: { type: "integer" } } };
  const value = { due_days: 3, camelKey: true };
  await definitions.create(
    workflow({ id: "ship" }).ask("sign", { question: "Ship ${input}?", schema })
      .output("${steps.sign.output.value}"),
  );
  const { runId } = await runs.start({ definitionId: "ship", input: "T1" });

  expect(await asks.list())
    .toMatchObject({ total: 1, asks: [{ runId, askId: "sign", prompt: "Ship T1?", schema }] });
  expect(await studio.ray.request("GET", "/v1/api/asks")).toMatchObject({ total: 0, asks: [] });
  await expect(asks.answer(runId, "sign", { value: { due_days: "3" } }))
    .rejects.toThrow("value.due_days must be a whole number");
  await asks.answer(runId, "sign", { value });
  expect([(await runs.wait(runId)).output, (await asks.outcome(runId, "sign")).value])
    .toEqual([value, value]);
});
