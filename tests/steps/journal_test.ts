import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";

Deno.test("the journal by pages, and as a stream that resumes and ends", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([task("a")]);
  const stream = (query = "", headers = {}) =>
    world.frames(`/v1/api${run.path}/events${query}`, { accept: "text/event-stream", ...headers });
  const live = await stream();
  expect((await live.next()).value).toMatchObject({
    id: "0",
    event: "run_started",
    data: { run_id: run.id, seq: 0 },
  });
  world.clock.advance(29_000);
  await (await world.steps.lease()).complete();
  const ids = async (frames) => (await Array.fromAsync(await frames)).map(({ id }) => id).join("");
  expect(await ids(live)).toBe("1234");
  expect([
    await ids(stream("", { "last-event-id": "2" })),
    await ids(stream("?after=3", { "last-event-id": "0" })),
    await ids(stream("?after=4")),
  ])
    .toEqual(["34", "4", ""]);

  const page = async (query) => {
    const { events, has_more } = (await world.steps.get(`${run.path}/events?${query}`)).body;
    return [events.map(({ seq }) => seq), has_more];
  };
  expect([
    await page("limit=2"),
    await page("after=1&limit=3"),
    await page("limit=-5"),
    await page("after=9"),
  ])
    .toEqual([[[0, 1], true], [[2, 3, 4], false], [[0], true], [[], false]]);
});

Deno.test("cause walks back through what a step read, and shows no value", async () => {
  await using world = await createStepsWorld();
  const run = await world.steps.begin([
    task("fetch"),
    task("flaky", { on_error: "continue", input: "${steps.fetch.output.token}" }),
    {
      id: "p",
      kind: "parallel",
      branches: [task("left", { input: "${steps.fetch.output.rows}" }), task("right")],
    },
    task("use", { input: ["${steps.p.left.output}", "${steps.flaky.output}"] }),
    task("later"),
  ]);
  await (await world.steps.lease()).complete({ rows: [], token: "hush" });
  await (await world.steps.lease()).fail("fatal");
  for (const lease of await world.steps.claim()) await lease.complete("hush");
  await (await world.steps.lease()).fail("fatal");

  const cause = (query) => world.steps.get(`${run.path}/cause?${query}`);
  const { body } = await cause("step=use");
  expect(body).toMatchObject({
    step_key: "use",
    status: "failed",
    attempts: 1,
    error: { class: "fatal" },
    truncated: false,
  });
  expect(
    body.chain.map((
      link,
    ) => [
      link.depth,
      link.step_key,
      link.template_path,
      link.consumed_by,
      link.silent_producer,
      link.value_kind,
      link.value_empty,
    ]),
  )
    .toEqual([
      [1, "flaky", "steps.flaky.output", "use", false, undefined, undefined],
      [1, "p/left", "steps.p.left.output", "use", true, "string", false],
      [2, "fetch", "steps.fetch.output.token", "flaky", false, "string", false],
      [2, "fetch", "steps.fetch.output.rows", "p/left", true, "array", true],
    ]);
  expect(JSON.stringify(body)).not.toContain("hush");
  expect((await cause("step=use&max_depth=1")).body).toMatchObject({
    truncated: true,
    chain: [{}, {}],
  });
  expect([
    (await cause("")).status,
    (await cause("step=later")).status,
    (await cause("step=absent")).status,
  ]).toEqual([400, 404, 404]);
});
