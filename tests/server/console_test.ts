import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";
import { until } from "../support/until.ts";

const presentOf = async (world, { id }) =>
  (await world.steps.get(`/runs/${id}/overview`)).body.run.present;

Deno.test("a run's present says what it waits for, until when, and what moves it on", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("kid", [waitFor("w")]);
  const run = await world.steps.begin([task("a", { retry: { max_attempts: 2 } }), {
    id: "nap",
    kind: "sleep",
    ms: 5,
  }, { id: "c", kind: "subworkflow", definition: "kid" }]);
  const seen = [await presentOf(world, run)];
  const look = async () => seen.push(await presentOf(world, run));
  const lease = await world.steps.lease();
  await look();
  await lease.fail();
  await look();
  world.clock.advance(1000);
  await run.hasAttempt("a#1 pending");
  await look();
  await (await world.steps.lease()).complete();
  await look();
  world.clock.advance(5);
  await until(async () => (await run.read()).cursor.index === 2);
  await look();
  await run.cancel();
  await look();

  expect(seen.map(({ activity }) => activity)).toEqual([
    "no_worker",
    "running",
    "retrying",
    "queued",
    "sleeping",
    "waiting",
    "ended",
  ]);
  expect(seen[2]).toMatchObject({
    sentence: "Retrying a as attempt 2: boom",
    until: "2027-01-04T09:00:01.000Z",
  });
  expect(seen[5]).toMatchObject({
    sentence: expect.stringMatching(/^In kid: .*"go"/),
    command: expect.stringMatching(/^ray runs signal run_\w+ go --key k$/),
  });
  expect((await world.steps.get("/run-summaries?definition_id=flow")).body)
    .toMatchObject({ runs: [{ run_id: run.id }], counts: { cancelled: 1, running: 0 } });
  const { nodes, edges } = (await world.steps.get(`${run.path}/graph`)).body;
  expect([nodes.map(({ status }) => status), nodes[0].attempts, edges.map(({ taken }) => taken)])
    .toEqual([["succeeded", "succeeded", "cancelled", undefined], 2, [1, 1, 0]]);
});

Deno.test("the inbox pages through all asks, nearest deadline first", async () => {
  await using world = await createStepsWorld({}, {
    "flow/START.sh":
      `echo "<ask next='START' \${RAYMOND_INPUT:+timeout='$RAYMOND_INPUT'}>by $RAYMOND_INPUT</ask>"`,
  });
  for (const input of ["", "2h", "1h", ""]) await (await world.start("flow", { input })).nextAsk();
  const prompts = [];
  for (let cursor = ""; cursor !== undefined;) {
    const { asks, total, page } = (await world.steps.get(`/asks?limit=1&cursor=${cursor}`)).body;
    prompts.push(`${asks[0].prompt}/${total}`);
    cursor = page.next_cursor;
  }
  expect(prompts).toEqual(["by 1h/4", "by 2h/4", "by /4", "by /4"]);
});

Deno.test("a step's output is live while it runs, and a download afterwards", async () => {
  await using world = await createStepsWorld({}, {
    "flow/START.sh":
      "until [ -e one ]; do sleep 0.01; done; echo early; until [ -e two ]; do sleep 0.01; done; echo '<fork next=\"END\">END</fork>'",
    "flow/END.sh": "echo '<result></result>'",
  });
  const run = await world.start("flow");
  const changes = await world.frames(`/v1/api/changes?run=${run.id}`);
  const next = async (isWanted) => {
    for (let frame; (frame = (await changes.next()).value);) if (isWanted(frame)) return frame.data;
  };
  expect((await next(() => true)).counts.running).toBe(1);
  world.folder.write({ one: "" });
  const { attempt_id, text } = await next(({ event }) => event === "output");
  const path = `${run.path}/attempts/${attempt_id}`;
  expect([text, (await world.steps.get(path)).body.live_output]).toEqual(["early\n", "early\n"]);

  world.folder.write({ two: "" });
  await next(({ data }) => data.runs?.[0]?.status === "succeeded");
  await changes.return();
  expect((await world.steps.get(`${path}/output`)).body).toMatch(/^early\n<fork/);
  const { first_seq, last_seq } = (await world.steps.get(path)).body;
  const { events } = (await world.steps.get(
    `${run.path}/journal?after=${first_seq - 1}&before=${last_seq + 1}&agent=main&q=EARLY`,
  )).body;
  expect(events.map(({ kind }) => kind)).toEqual(["script_output"]);
  expect((await world.steps.get(`${run.path}/attempts?before=999&limit=2`)).body)
    .toMatchObject({
      total: 3,
      has_more: true,
      attempts: [{ step_key: "main/END.sh[0]" }, { step_key: "main_end1/END.sh[0]" }],
    });
  expect((await world.steps.get(`${run.path}/graph`)).body.edges.every(({ taken }) => taken === 2))
    .toBe(true);
});

Deno.test("totals, searches and the journal reach across the slices that they are read in", async () => {
  await using world = await createStepsWorld();
  const body = task("item", {
    retry: { max_attempts: 2 },
    when: { path: "index", op: "lt", value: 2 },
  });
  const each = { id: "each", kind: "foreach", over: "input", max_items: 2500, body };
  const run = await world.steps.begin([each], Array(2500).fill(0));
  const read = async (path) => (await world.steps.get(run.path + path)).body;
  await (await world.steps.lease()).fail();
  const last = await world.steps.lease();
  expect((await read("/groups")).groups).toMatchObject([{
    status: "running",
    unfinished: 2,
    failed: 0,
  }]);

  await last.fail("fatal");
  expect((await read("/groups")).groups)
    .toMatchObject([{ id: "each", status: "failed", step_key: "each[1]", steps: 2500 }]);
  expect(await read("/attempts?q=99]&before=999999&limit=2")).toMatchObject({
    total: 25,
    has_more: true,
    attempts: [{ step_key: "each[2399]" }, { step_key: "each[2499]" }],
  });
  for (const latest of [true, false]) {
    const { events } = await read(`/journal?kinds=step_skipped&q=9]&limit=1000&latest=${latest}`);
    expect(events.map(({ payload }) => payload.step_key))
      .toEqual(Array.from({ length: 250 }, (_, index) => `each[${index * 10 + 9}]`));
  }
});

Deno.test("a charge that no journal row tells of is streamed as a change of its run", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const lease = await world.steps.lease();
  await run.cancel();
  const changes = await world.frames("/v1/api/changes");
  await changes.next();

  await lease.complete(1, { usage: { model: "gpt-4o", input_tokens: 100_000 } });

  expect((await changes.next()).value.data.runs).toMatchObject([{ cost_usd: 0.25 }]);
  await changes.return();
});
