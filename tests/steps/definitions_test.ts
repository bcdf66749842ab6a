import { expect } from "expect";
import { createStepsWorld, task, waitFor } from "../support/steps.ts";

const when = (op, value, path = "input.x") => task("a", { when: { path, op, value } });
const each = (more) => ({
  id: "each",
  kind: "foreach",
  over: "input.list",
  body: task("item"),
  ...more,
});

Deno.test("a bad definition is refused by its field, and stores nothing", async () => {
  await using world = await createStepsWorld();
  const refused = [
    [task("a", { colour: 1 }), "colour"],
    [task("a", { retry: { tries: 1 } }), "retry.tries"],
    [task("a", { effect: "twice" }), "effect"],
    [task("Bad"), "id"],
    [{ id: "a", kind: "nap" }, "kind"],
    [{ id: "a", kind: "sleep" }, "ms"],
    [{ id: "a", kind: "sleep", ms: 315360000001 }, "ms"],
    [{ id: "a", kind: "sleep", ms: -1 }, "ms"],
    [{ id: "a", kind: "sleep_until", at: "" }, "at"],
    [task("a", { step_timeout_ms: 0 }), "step_timeout_ms"],
    [task("a", { retry: { initial_ms: 5, max_ms: 4 } }), "retry.max_ms"],
    [waitFor("a", { event: "" }), "event"],
    [waitFor("a", { key: "${" }), "key"],
    [{ id: "a", kind: "parallel", branches: [] }, "branches"],
    [{ id: "a", kind: "parallel", branches: [task("a")] }, "branches[0].id"],
    [each({ body: { id: "b", kind: "sleep" } }), "body.kind"],
    [{ id: "a", kind: "parallel", branches: [task("status")] }, "branches[0].id"],
    [each({ over: "${input.list}" }), "over"],
    [each({ when: { path: "item", op: "exists" } }), "when.path"],
    [each({ body: task("b", { input: "${iter.index}" }) }), "body.input"],
    [{ id: "a", kind: "subworkflow", definition: "flow" }, "definition"],
    [task("a", { input: { deep: ["${env.HOME}"] } }), "input.deep[0]"],
    [task("a", { input: "${}" }), "input"],
    [when("in", 1), "when.value"],
    [when("exists", 1), "when.value"],
    [when("lt", true), "when.value"],
    [when("matches", "("), "when.value"],
    [task("a", { when: { not: { all: [] } } }), "when.not.all"],
  ];
  for (const [node, field] of refused) {
    const { status, body } = await world.steps.post("/definitions", {
      id: "flow",
      body: { steps: [node] },
    });
    expect([status, body.error, body.field]).toEqual([
      400,
      "bad_request",
      `body.steps[0].${field}`,
    ]);
    expect(body.message).toContain(body.field);
  }
  for (const input_schema of [{ type: "text" }, { $ref: `${world.url}/healthz` }, 7]) {
    const { body } = await world.steps.post("/definitions", {
      id: "flow",
      body: { steps: [], input_schema },
    });
    expect(body.field).toBe("body.input_schema");
  }
  expect((await world.steps.get("/definitions")).body).toEqual([]);
});

Deno.test("versions count from 1, never change, and starts pin the highest", async () => {
  await using world = await createStepsWorld();
  const { define, get, post, start } = world.steps;
  expect(await define("flow", [task("a")])).toEqual({ id: "flow", version: 1, assigned: true });
  expect(await define("flow", [task("b")])).toMatchObject({ version: 2, assigned: true });
  expect(await define("flow", [{ kind: "task", id: "a" }])).toMatchObject({
    version: 1,
    assigned: false,
  });
  expect(await define("flow", [task("a")], { version: 7 })).toMatchObject({
    version: 7,
    assigned: false,
  });
  expect(await post("/definitions", { id: "flow", version: 2, body: { steps: [] } }))
    .toMatchObject({ status: 409, body: { error: "version_taken" } });
  await define("early", []);
  await define("flow", [task("b")]);

  expect((await get("/definitions")).body.map(({ id, version }) => id + version))
    .toEqual(["early1", "flow7", "flow2", "flow1"]);
  expect((await get("/definitions/flow?version=2")).body)
    .toMatchObject({ project: "default", kind: "workflow", body: { steps: [task("b")] } });
  expect((await get("/definitions/flow?version=3")).status).toBe(404);
  expect((await start("flow")).first.definition_version).toBe(7);
});

Deno.test("templates keep types, read data only, and are not scanned twice", async () => {
  await using world = await createStepsWorld();
  const input = { n: 1, list: [{ a: true }], text: "${input.n}" };
  const { first } = await world.steps.begin({
    steps: [],
    output: {
      "${input.n}": ["${input.n}", "${input.list[0]}", "${input.text}", "${run.definition_id}"],
      text: "${input.n}|${input.absent}|${input.list}|${input.text}",
      nulls: [
        "${input.constructor}",
        "${input.list.length}",
        "${input.list[5].a}",
        "${input.absent.a}",
      ],
    },
  }, input);
  expect(first.output).toEqual({
    "${input.n}": [1, { a: true }, "${input.n}", "flow"],
    text: '1||[{"a":true}]|${input.n}',
    nulls: [null, null, null, null],
  });
});

Deno.test("an id past 2^53 passes through a run unrounded", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("flow", { steps: [], output: ["${input.id}", "#${input.id}"] });
  const body = '{"definition_id":"flow","input":{"id":1234567890123456789}}';
  expect(await (await world.send("/v1/api/runs", { method: "POST", body })).text())
    .toContain('"output":[1234567890123456789,"#1234567890123456789"]');
});

Deno.test("each predicate is true of what it should be, and of nothing else", async () => {
  await using world = await createStepsWorld();
  const is = (op, value) => ({ path: "input.x", op, value });
  const cases = [
    [is("eq", { b: [1], a: 2 }), { a: 2, b: [1] }, true],
    [is("eq", 1), "1", false],
    [is("eq", null), undefined, true],
    [is("ne", 1), 2, true],
    [is("ne", 1), "2", false],
    [is("lt", 10), 9, true],
    [is("lte", 9), 9, true],
    [is("gt", "\uFFFF"), "😀", true],
    [is("gte", 1), "2", false],
    [is("in", [1, { a: 1 }]), { a: 1 }, true],
    [is("exists"), false, true],
    [is("exists"), null, false],
    [is("matches", "b+c"), "abbcd", true],
    [is("matches", "1"), 1, false],
    [is("matches", "^(a+)+$"), `${"a".repeat(200)}!`, false],
    [{ all: [is("gt", 1), { not: is("gt", 5) }] }, 3, true],
    [{ any: [is("lt", 1), is("gt", 5)] }, 3, false],
  ];
  for (const [predicate, x, holds] of cases) {
    const { first } = await world.steps.begin([task("a", { when: predicate })], { x });
    expect([predicate, first.status === "running"]).toEqual([predicate, holds]);
  }
});

Deno.test("a schema or template that would stall the daemon is refused", async () => {
  await using world = await createStepsWorld();
  await world.steps.define("slow", { steps: [], input_schema: { pattern: "^(a+)+$" } });
  expect(await world.steps.post("/runs", { definition_id: "slow", input: `${"a".repeat(99)}!` }))
    .toMatchObject({
      status: 400,
      body: { field: "input", message: expect.stringContaining("input_schema") },
    });
  await world.steps.define("endless", { steps: [], input_schema: { $ref: "#" } });
  expect((await world.steps.post("/runs", { definition_id: "endless" })).status).toBe(400);

  const { first } = await world.steps.begin(
    { steps: [], output: Array(9999).fill("${input}") },
    "x".repeat(1e6),
  );
  expect(first).toMatchObject({ status: "failed", error: expect.stringContaining("32 MiB") });
});

Deno.test("guards, loops and children that would run away fail their run instead", async () => {
  await using world = await createStepsWorld();
  const errorOf = async (body, input) =>
    (await (await world.steps.begin(body, input)).ended()).error;
  const never = { path: "input.go", op: "exists" };
  expect(
    await errorOf([{
      id: "l",
      kind: "loop",
      max_iterations: 1e9,
      body: task("b", { when: never }),
    }]),
  ).toContain("skipped");

  const wrapped = Array.from({ length: 100 }).reduce((inner) => [inner], "${input}");
  await world.steps.define("wrap", { steps: [], output: wrapped });
  const chain = Array.from(
    { length: 9 },
    (_, n) => ({
      id: `c${n}`,
      kind: "subworkflow",
      definition: "wrap",
      input: n === 0 ? null : `\${steps.c${n - 1}.output}`,
    }),
  );
  expect(await errorOf(chain)).toContain("nests");
});
