import { expect } from "expect";
import { ROUTES } from "../../server/api/all.ts";
import { createStudio } from "../sdk/studio.ts";
import { at, createLab, span, spanId, traceId } from "./lab.ts";

Deno.test("every read refuses a parameter that it would ignore", async () => {
  await using lab = await createLab();
  const reads = ROUTES.filter(({ method, scope }) => method === "GET" && scope !== "public");
  expect(reads.length).toBeGreaterThan(25);
  for (const { path } of reads) {
    const { status, body } = await lab.get(`${path.replace(/:\w+(\{.*\})?/g, "1")}?colour=red`);
    expect([path, status, JSON.stringify(body)])
      .toEqual([path, 400, expect.stringContaining("colour: is not a parameter")]);
  }
  const statusOf = async (path) => (await lab.get(path)).status;
  expect(await statusOf("/v1/api/runs?status=failed&status=running")).toBe(400);
  expect(await statusOf(`/v1/api/traces/${traceId(1)}?include=spans`)).toBe(400);
  expect(await statusOf("/runs?project=other")).toBe(400);
  expect(await statusOf("/v1/api/scorers?project=other")).toBe(200);
});

Deno.test("traces are found by tags, thread, environment, duration, cost and tokens", async () => {
  await using lab = await createLab();
  await lab.ingest(
    span(1, 1, { tags: ["a", "b"], correlation: { thread_id: "t1", environment: "prod" } }),
    span(2, 2, { correlation: { thread_id: "t2" }, usage: { input_tokens: 9 } }),
    span(2, 1, { tags: ["a"], end_time: at(62), cost: { total_cost: 2 } }),
    span(3, 1, { status: "unset", end_time: undefined, correlation: { environment: "dev" } }),
  );
  const expected = {
    "tags=a": [2, 1],
    "tags=b,a": [1],
    "tags=a&tags=b": [1],
    "tags=c": [],
    "thread_id=t2": [2],
    "environment=prod": [1],
    "min_duration_ms=60000": [2],
    "max_duration_ms=1000": [1],
    "max_cost=1": [3, 1],
    "min_tokens=9": [2],
    "q=span&tags=b": [1],
  };
  for (const [query, found] of Object.entries(expected)) {
    expect([query, await lab.found(query)]).toEqual([query, found]);
  }
});

Deno.test("the SDK finds scores by source, value and time, and include=all brings them", async () => {
  await using studio = await createStudio();
  const { ray } = studio;
  const score = (value, source, more) => (
    { trace_id: traceId(1), scorer_id: "s", value, source, timestamp: at(value * 10), ...more }
  );
  const scores = [
    score(0.1, "live"),
    score(0.5, "offline", { correlation: { experiment_id: "e" } }),
    score(0.9, "live"),
  ];
  const body = { spans: [span(1, 1, { tags: ["a", "b"] })], scores };
  await ray.request("POST", "/v1/ingest", { body });
  const values = async (filter) => (await ray.traces.scores(filter)).scores.map((one) => one.value);
  expect(await values({ source: "live" })).toEqual([0.9, 0.1]);
  expect(await values({ minValue: 0.5, traceId: traceId(1) })).toEqual([0.9, 0.5]);
  expect(await values({ maxValue: 0.5, scorerId: "s" })).toEqual([0.5, 0.1]);
  expect(await values({ from: at(5), to: new Date(at(8)) })).toEqual([0.5]);
  expect(await values({ experimentId: "e" })).toEqual([0.5]);
  expect((await ray.traces.get(traceId(1), { include: "all" })).scores).toHaveLength(3);
  expect((await ray.traces.list({ tags: ["a", "b"], scoreAbove: 0.8 })).traces).toHaveLength(1);
  expect((await ray.traces.list({ scoreAbove: 0.9 })).traces).toEqual([]);
});

Deno.test("a span keeps mcpd's fields, and the signals that are not stored are rejected", async () => {
  await using lab = await createLab();
  const link = { trace_id: traceId(2), span_id: spanId(3), kind: "retry_of" };
  const fields = {
    model_parameters: { temperature: 0, max_tokens: 200 },
    entity_kind: "agent",
    entity_id: "a1",
    entity_name: "Triage",
    external_parent_span_id: spanId(9),
  };
  const { body } = await lab.post("/v1/ingest", {
    spans: [span(1, 1, { ...fields, links: [{ ...link, attributes: { token: "x" } }] })],
    logs: [{}, {}],
    metrics: [{}],
    feedback: [{}],
  });
  expect(body).toMatchObject({ accepted: 1, rejected: 4 });
  expect(body.errors.map(({ signal, index }) => `${signal} ${index}`))
    .toEqual(["logs 0", "logs 1", "metrics 0", "feedback 0"]);
  expect((await lab.trace(1)).spans[0])
    .toMatchObject({ ...fields, links: [{ ...link, attributes: { token: "[redacted]" } }] });
});
