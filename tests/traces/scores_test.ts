import { expect } from "expect";
import { Score } from "../../protocol/replies/traces.ts";
import { createLab, span, traceId } from "./lab.ts";

Deno.test("a score is filled in, listed and averaged", async () => {
  await using lab = await createLab();
  await lab.ingest(span(1, 1, { correlation: { session_id: "s" } }));
  const score = (scorer_id, value, more) =>
    lab.post("/v1/api/scores", { trace_id: traceId(1), scorer_id, value, ...more });
  const { body } = await score("tone", 1, { metadata: { api_key: "k" } });
  expect(Score.parse(body)).toEqual(body);
  expect(body).toMatchObject({
    source: "manual",
    min: 0,
    max: 1,
    metadata: { api_key: "[redacted]" },
    correlation: { project: "default", session_id: "s" },
  });
  await score("tone", 0.5);
  await score("stars", 4, { max: 5 });
  expect((await score("stars", 4)).body).toMatchObject({ error: "bad_parameter", field: "value" });

  const { trace, scores } = await lab.trace(1, "?include=scores");
  expect(trace.score_summary).toEqual({ tone: 0.75, stars: 4 });
  expect(scores).toHaveLength(3);
  const page = async (query) => (await lab.get(`/v1/api/scores?${query}`)).body;
  const first = await page("scorer_id=tone&limit=1");
  expect(first.scores[0].value).toBe(0.5);
  expect(await page(`scorer_id=tone&cursor=${first.page.next_cursor}`))
    .toEqual({ scores: [body], page: { has_more: false } });
  expect((await page(`trace_id=${traceId(2)}`)).scores).toEqual([]);
});

Deno.test("the built-in scorers judge stored traces", async () => {
  await using lab = await createLab();
  const tool = { kind: "tool_call", name: "look" };
  await lab.ingest(
    span(1, 1, { output: '{"a":1}', cost: { total_cost: 1 } }),
    span(1, 2, tool),
    span(2, 1, { output: " ", duration_ns: 9e9, end_time: null, cost: { total_cost: 3 } }),
    span(2, 2, { ...tool, status: "error" }),
  );
  const listed = (await lab.get("/v1/api/scorers")).body;
  const scorers = listed.map(({ id }) => id);
  expect(listed.filter(({ needs_config }) => needs_config)).toHaveLength(5);
  const config = {
    needle: '"a"',
    expected: '{"a":1}',
    max_ms: 1000,
    max_cost: 2,
    tool_name: "look",
  };
  const run = async (more) =>
    (await lab.post("/v1/api/score", { trace_ids: [1, 2].map(traceId), scorers, ...more })).body;

  const dry = await run({ dry_run: true, trace_ids: [1, 9].map(traceId) });
  expect(dry).toMatchObject({ traces_scored: 1, scores_written: 0 });
  expect(dry.skipped).toHaveLength(5 + 8);
  expect(await lab.found({ has_score: true })).toEqual([]);

  expect(await run({ config })).toMatchObject({
    traces_scored: 2,
    scores_written: 16,
    skipped: [],
  });
  const all = (value) => Object.fromEntries(scorers.map((id) => [id, value]));
  expect((await lab.list()).traces.map((one) => one.score_summary)).toEqual([all(0), all(1)]);
  expect((await run({ scorers: ["toString"] })).field).toBe("scorers[0]");
  expect((await run({ config: { max_ms: "soon" } })).field).toBe("config.max_ms");
});
