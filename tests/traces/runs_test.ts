import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { reopenRun } from "../../core/engine/runs.ts";
import { workflow } from "../../sdk/mod.ts";
import { TraceDetail } from "../../protocol/replies/traces.ts";
import { createStudio } from "../sdk/studio.ts";
import { sqliteTest } from "../support/postgres.ts";
import { task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createLab, named, openConnection, outline } from "./lab.ts";

const nap = (id) => ({ id, kind: "sleep", ms: 5000 });
const NEVER = { path: "input.no", op: "exists" };

Deno.test("a run is a trace of its attempts, waits, sleeps and skips", async () => {
  await using lab = await createLab();
  const run = await lab.steps.begin({
    steps: [
      nap("first"),
      { id: "think", kind: "agent", retry: { max_attempts: 2, initial_ms: 0 } },
      task("never", { when: NEVER }),
      waitFor("approve"),
      nap("last"),
    ],
    output: "${steps.think.output}",
  }, { order: 7 });
  expect(outline(await lab.traceOf(run))).toEqual(["workflow_run flow unset"]);
  lab.clock.advance(5000);
  await (await lab.steps.lease()).fail("retryable", { details: { code: 9 } });
  const lease = await lab.steps.lease();
  expect((await lab.traceOf(run)).spans.find((one) => one.span_id === lease.span_id).status)
    .toBe("unset");
  lab.clock.advance(100);
  await lease.start();
  lab.clock.advance(200);
  const usage = { model: "gpt-4o", input_tokens: 1_000_000 };
  await lease.complete("done", { usage });
  expect(named(await lab.traceOf(run), "approve").status).toBe("unset");
  lab.clock.advance(1000);
  await lab.steps.publish({ event_id: "e1", payload: "yes" });
  lab.clock.advance(5000);
  await run.ended();

  const detail = await lab.traceOf(run);
  expect(TraceDetail.parse(detail)).toEqual(detail);
  expect(outline(detail)).toEqual([
    "workflow_run flow ok",
    "workflow_sleep first ok",
    "agent_run think error",
    "agent_run think ok",
    "workflow_wait_event approve ok",
    "workflow_conditional_eval never ok",
    "workflow_sleep last ok",
  ]);
  const [root, first, failed, done, wait, skip] = detail.spans;
  expect(root).toMatchObject({
    span_id: lease.parent_span_id,
    input: { order: 7 },
    output: "done",
    attributes: { definition_id: "flow", definition_version: 1, cost_usd: 2.5 },
  });
  expect(first).toMatchObject({ duration_ns: 5e9, attributes: { step_key: "first" } });
  expect(failed.error).toEqual({ message: "boom", kind: "retryable", details: { code: 9 } });
  expect(done).toMatchObject({ span_id: lease.span_id, input: { order: 7 }, duration_ns: 2e8 });
  expect(done.attributes).toEqual({ step_key: "think", attempt: 1, usage, cost_usd: 2.5 });
  expect(wait.attributes).toMatchObject({ event: "go", key: "k", event_id: "e1" });
  expect(skip.attributes).toEqual({ step_key: "never", result: false });
  for (const one of detail.spans.slice(1)) {
    expect(one).toMatchObject({ parent_span_id: root.span_id, correlation: root.correlation });
    expect(one.usage ?? one.cost).toBeUndefined();
  }
  expect(detail.trace).toMatchObject({ name: "flow", status: "error", is_complete: true });
});

Deno.test("a cancelled run closes what it had open, and reopening opens its span", async () => {
  await using lab = await createLab();
  const cancelled = async (node, act) => {
    const run = await lab.steps.begin([node]);
    await act?.();
    await lab.traceOf(run);
    await run.cancel();
    return [run, outline(await lab.traceOf(run))];
  };
  const root = "workflow_run flow cancelled";
  expect((await cancelled(task("a")))[1]).toEqual([root]);
  expect((await cancelled(task("a"), lab.steps.lease))[1])
    .toEqual([root, "workflow_step a cancelled"]);
  expect((await cancelled(nap("a")))[1]).toEqual([root, "workflow_sleep a cancelled"]);
  const [run, spans] = await cancelled(waitFor("a"));
  expect(spans).toEqual([root, "workflow_wait_event a cancelled"]);

  lab.clock.advance(1);
  await lab.daemon.runtime.engine.command((tx) => reopenRun(tx, run.id));
  expect((await lab.traceOf(run)).trace).toMatchObject({ status: "unset", is_complete: false });
  lab.clock.advance(60_000);
  await run.ended();
  expect(outline(await lab.traceOf(run))).toEqual([
    "workflow_run flow error",
    "workflow_wait_event a cancelled",
    "workflow_wait_event a error",
  ]);
});

Deno.test("a subworkflow's span is the parent of its child's", async () => {
  await using lab = await createLab();
  await lab.steps.define("child", { steps: [task("inner")], input_schema: { type: "object" } });
  const call = (id, input) => (
    { id, kind: "subworkflow", definition: "child", input, on_error: "continue" }
  );
  const run = await lab.steps.begin([call("refused", 1), call("taken", {})]);
  const lease = await lab.steps.lease();
  expect(named(await lab.traceOf(run), "taken").status).toBe("unset");
  await lease.complete();
  const detail = await lab.traceOf(run);
  const [flow, taken, child, inner] = ["flow", "taken", "child", "inner"].map((name) =>
    named(detail, name)
  );
  expect([taken, child, inner].map((one) => one.parent_span_id))
    .toEqual([flow, taken, child].map((one) => one.span_id));
  expect(taken).toMatchObject({
    kind: "workflow_step",
    status: "ok",
    attributes: { step_key: "taken", child_run_id: lease.run_id, definition_id: "child" },
  });
  expect(named(detail, "refused").error.kind).toBe("invalid_input");
  expect(detail.trace).toMatchObject({ root_span_id: flow.span_id, span_count: 5 });
});

Deno.test("spans are written unasked within 2 s, and a replay writes the same again", async () => {
  await using lab = await createLab();
  const run = await lab.steps.begin([task("a"), task("b", { when: NEVER }), waitFor("c")]);
  await (await lab.steps.lease()).complete("out");
  await lab.steps.publish();
  lab.clock.advance(2000);
  await until(async () => (await lab.daemon.tracing.projects()).length > 0);
  const { store } = lab.daemon.runtime.engine;
  lab.clock.advance(2000);
  await until(() => store.outbox.backlog.one().count === 0);
  const before = await lab.traceOf(run);

  await store.transact(() => store.outbox.setMark.run({ ordinal: 0 }));
  await lab.restart();
  const after = await lab.traceOf(run);
  expect(after.trace).toEqual(before.trace);
  expect(after.spans.map((one) => ({ ...one, received_at: 0 })))
    .toEqual(before.spans.map((one) => ({ ...one, received_at: 0 })));
  expect(after.spans[0].received_at).not.toBe(before.spans[0].received_at);
});

sqliteTest(
  "a locked trace store fails no run, and its spans are written when it clears",
  async () => {
    await using lab = await createLab();
    const other = new DatabaseSync(lab.pool.traceFile);
    other.exec("BEGIN IMMEDIATE");
    const run = await lab.steps.begin([task("a")]);
    await (await lab.steps.lease()).complete();
    expect((await run.read()).status).toBe("succeeded");
    lab.clock.advance(2000);
    await until(() => lab.logged.some(({ message }) => message.includes("Traces are held back")));
    expect(lab.daemon.runtime.engine.store.outbox.backlog.one().count).toBeGreaterThan(0);
    expect((await lab.post("/v1/ingest", { spans: [] })).body.error).toBe("store_busy");
    other.close();
    await until(
      async () => (lab.clock.advance(1000), (await lab.daemon.tracing.projects()).length > 0),
    );
    expect((await lab.traceOf(run)).trace.span_count).toBe(2);
  },
);

sqliteTest(
  "a daemon starts on a broken trace store, and recovers when it is moved away",
  async () => {
    await using lab = await createLab({}, {
      ".raymond/serve-state/ray.db": "not SQLite ".repeat(99),
    });
    const run = await lab.steps.begin([]);
    expect((await run.read()).status).toBe("succeeded");
    expect((await lab.get("/readyz")).status).toBe(503);
    expect((await lab.traceOf(run)).message).toContain("move it away");
    Deno.removeSync(lab.pool.traceFile);
    expect(outline(await lab.traceOf(run))).toEqual(["workflow_run flow ok"]);
  },
);

Deno.test("a state run is a trace of its scripts, turns, tool calls and asks", async () => {
  const usage = {
    model: "m",
    inputTokens: 5,
    outputTokens: 3,
    cacheReadTokens: 2,
    cacheWriteTokens: 0,
  };
  const claude = {
    async runTurn(slot, _turn, observe) {
      slot.release();
      await observe({ kind: "tool_call", id: "1", name: "Bash", detail: "ls" });
      lab.clock.advance(40);
      await observe({ kind: "tool_result", id: "1", output: "no such folder", isError: true });
      await observe({ kind: "tool_call", name: "Read", detail: "a.txt" });
      return { kind: "answered", text: '<ask next="END">Ship it?</ask>', costUsd: 0.25, usage };
    },
  };
  await using lab = await createLab({ backends: { claude } }, {
    "flow/START.sh": 'echo "<goto input=\\"$TRACEPARENT\\">THINK</goto>"',
    "flow/THINK.md": "Think",
    "flow/END.sh": "echo '<result>shipped</result>'",
  });
  const run = await lab.start("flow");
  const ask = await run.nextAsk();
  const waitIn = ({ spans }) => spans.find(({ kind }) => kind === "workflow_wait_event");
  expect(waitIn(await lab.traceOf(run))).toMatchObject({ status: "unset", input: "Ship it?" });
  await ask.answer("yes");
  await run.ended();

  const detail = await lab.traceOf(run);
  const script = named(detail, "main/START.sh[0]");
  expect(script).toMatchObject({
    kind: "workflow_step",
    output: `00-${detail.trace.trace_id}-${script.span_id}-01`,
  });
  const prompt = detail.spans.find(({ kind }) => kind === "agent_run");
  const children = detail.spans.filter((one) => one.parent_span_id === prompt.span_id);
  expect(outline({ spans: children }).sort())
    .toEqual(["model_generation m ok", "tool_call Bash error", "tool_call Read ok"]);
  expect(named(detail, "Bash"))
    .toMatchObject({ input: "ls", output: "no such folder", duration_ns: 40e6 });
  expect(waitIn(detail)).toMatchObject({ status: "ok", input: "Ship it?", output: "yes" });
  expect(detail.trace).toMatchObject({
    error_count: 1,
    span_count: 8,
    model_count: 1,
    tool_count: 2,
    usage: { input_tokens: 7, output_tokens: 3, total_tokens: 10 },
    cost: { total_cost: 0.25, is_estimated: false },
  });
});

Deno.test("a turn that is charged after its run was cancelled still shows its cost", async () => {
  const turn = Promise.withResolvers();
  await using lab = await createLab({ model: () => turn.promise }, { "flow/START.md": "Think" });
  const run = await lab.start("flow");
  await until(() => lab.turns.length > 0);
  const cancelling = run.cancel();
  await until(async () => (await lab.traceOf(run)).trace.status === "cancelled");
  turn.resolve({ kind: "stopped", costUsd: 0.5 });
  await cancelling;
  await until(async () => (await lab.traceOf(run)).trace.cost?.total_cost === 0.5);
  expect((await lab.traceOf(run)).spans[0].attributes.cost_usd).toBe(0.5);
});

Deno.test("the SDK's spans nest under their step, and each token counts once", async () => {
  await using studio = await createStudio();
  const flow = workflow({ id: "reply" }).agent(
    "draft",
    (ctx) =>
      ctx.withSpan({ name: "chat", kind: "model_generation" }, (span) => {
        span.setUsage({ model: "gpt-4o", inputTokens: 1_000_000 });
        return "Dear customer";
      }),
  );
  await studio.work(flow);
  const { run } = await studio.ended(await studio.start(flow));
  const { trace, spans } = await until(async () => {
    const detail = await studio.ray.traces.get(run.traceId, { include: "scores" });
    return detail.spans.length === 3 && detail;
  });
  expect(named({ spans }, "chat").parentSpanId).toBe(named({ spans }, "draft").spanId);
  expect(trace).toMatchObject({ usage: { inputTokens: 1_000_000 }, cost: { totalCost: 2.5 } });
  const { traces } = await studio.ray.traces.list({ q: "customer", from: new Date(0), minCost: 1 });
  expect(traces).toEqual([trace]);
});

sqliteTest("a full trace store fails no run, and loses no span", async () => {
  await using lab = await createLab();
  (await openConnection(lab)).exec("PRAGMA max_page_count = 1");
  const input = "word ".repeat(10_000);
  const run = await lab.steps.begin([task("a")], input);
  await (await lab.steps.lease()).complete();
  await lab.daemon.tracing.flush();
  expect(lab.logged.at(-1).message).toContain("disk is full");
  // The cap went with the connection, which the trouble closed.
  const [root, step] = (await lab.traceOf(run)).spans;
  expect(root).toMatchObject({ status: "ok", input });
  expect([step.input, step.attributes.input_from]).toEqual([undefined, "run"]);
});
