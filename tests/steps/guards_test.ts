import { expect } from "expect";
import { storeDefinition } from "../../core/engine/definitions.ts";
import { workflow } from "../../sdk/mod.ts";
import { createStepsWorld, task } from "../support/steps.ts";

const has = (path) => ({ path, op: "exists" });
const guarded = (path) => task("g", { when: has(path) });
const compared = (path, op, value) => task("g", { when: { path: `steps.${path}`, op, value } });
const over = (path) => ({ id: "all", kind: "foreach", over: path, body: task("g") });
const loop = (body, until) => ({ id: "again", kind: "loop", max_iterations: 2, body, until });
const BEFORE = [
  task("score"),
  { id: "nap", kind: "sleep", ms: 1 },
  { id: "both", kind: "parallel", branches: [task("left")] },
  { id: "each", kind: "foreach", over: "input", body: task("one") },
];

Deno.test("a guard, a foreach or a template is refused if it reads what can never be there", async () => {
  await using world = await createStepsWorld();
  const define = (node) =>
    world.steps.post("/definitions", { id: "f", body: { steps: [...BEFORE, node, task("last")] } });
  for (
    const [node, field, cause] of [
      [guarded("steps.scroe.output"), "when.path", "does not exist"],
      [guarded("steps.last.output"), "when.path", "has not ended"],
      [guarded("steps.g.status"), "when.path", "has not ended"],
      [guarded("steps.nap.status"), "when.path", "no result"],
      [guarded("steps.left.output"), "when.path", "steps.both.left"],
      [guarded("steps.both.right"), "when.path", "status, left"],
      [guarded("steps.each.output"), "when.path", "status, outputs"],
      [guarded("steps.score.value"), "when.path", "status, output, error"],
      [guarded("steps.both.left.value"), "when.path", "steps.both.left has only status, output"],
      [guarded("steps.score.error.code"), "when.path", "class, message"],
      [guarded("steps.score.status.ok"), "when.path", "no fields"],
      [compared("score.status", "eq", "success"), "when.value", '"success" is no status'],
      [compared("each.status", "ne", true), "when.value", "one of succeeded, failed"],
      [compared("both.left.status", "in", ["failed", "error"]), "when.value", '"error" is no'],
      [compared("both.status", "matches", "^ok$"), "when.value", "matches no status"],
      [over("steps.scroe.output"), "over", "does not exist"],
      [over("steps.last.output"), "over", "has not ended"],
      [over("steps.each.output"), "over", "status, outputs"],
      [task("g", { input: { to: "to ${steps.scroe.output}" } }), "input.to", "does not exist"],
      [task("g", { input: "${steps.last.output}" }), "input", "has not ended"],
      [task("g", { input: "${steps.score.outptu}" }), "input", "status, output, error"],
      [guarded("run.id"), "when.path", "run_id"],
      [task("g", { when: { not: { any: [has("steps.x")] } } }), "when.not.any[0].path", "exist"],
      [loop(task("g"), has("steps.last")), "until.path", "has not ended"],
      [loop(guarded("steps.g.output")), "body.when.path", "steps.again.outputs"],
      [
        { id: "p", kind: "parallel", branches: [task("a"), guarded("steps.p.a.output")] },
        "branches[1].when.path",
        "has not ended",
      ],
    ]
  ) {
    expect(await define(node)).toMatchObject({
      status: 400,
      body: { field: `body.steps[4].${field}`, message: expect.stringContaining(cause) },
    });
  }
  for (
    const node of [
      guarded("steps.score.output.anything[0]"),
      guarded("steps.both.left.error.class"),
      guarded("steps.each.outputs[3]"),
      guarded("input.anything"),
      compared("score.status", "in", ["succeeded", "failed", "timed_out", "skipped"]),
      compared("score.status", "matches", "^succ"),
      compared("score.output.status", "eq", "success"),
      over("steps.each.outputs"),
      loop(guarded("steps.again.outputs[0]"), { all: [has("steps.g.output"), has("iter.index")] }),
    ]
  ) expect((await define(node)).status).toBe(200);
  const body = { steps: BEFORE, output: ["${steps.score.output}", "${steps.scroe.output}"] };
  expect((await world.steps.post("/definitions", { id: "f", body })).body.field)
    .toBe("body.output[1]");
});

Deno.test("a definition that was stored with such a guard still registers, and its runs finish", async () => {
  await using world = await createStepsWorld();
  const never = { ...over("steps.gone.output"), when: compared("a.status", "eq", "success").when };
  const steps = [task("b", { when: has("steps.gone.output") }), task("a"), never];
  const document = { id: "old", body: { steps, output: "${steps.gone.output}" } };
  await world.daemon.runtime.engine.command((tx) => storeDefinition(tx, "default", document));
  const run = await world.steps.start("old");
  const registration = { worker_id: "w", definitions: [document] };
  expect((await world.steps.post("/workers/register", registration)).status).toBe(200);
  await (await world.steps.lease()).complete();
  expect((await run.read()).status).toBe("succeeded");
});

Deno.test("the builder refuses a function wherever the daemon needs data", () => {
  const flow = workflow({ id: "flow" });
  const code = () => false;
  for (
    const [build, name] of [
      [() => flow.step("a", code, { when: code }), 'when of "a"'],
      [() => flow.step("a", code, { when: { not: code } }), 'when of "a"'],
      [() => flow.step("a", code, { input: { to: code } }), 'input of "a"'],
      [() => flow.parallel("p", (b) => b.agent("a", code, { when: code })), 'when of "a"'],
      [() => flow.loop("l", { maxIterations: 2, until: code }, (b) => b.step("a", code)), "until"],
      [() => flow.output(code), 'output of "flow"'],
    ]
  ) expect(build).toThrow(new RegExp(`${name}.* holds a function`));
});

Deno.test("a match is charged for the work that it does, not for the most that it could", async () => {
  await using world = await createStepsWorld();
  const ending = async (value) => {
    const body = task("one", { when: { path: "input.text", op: "matches", value } });
    const input = { items: Array(200).fill(0), text: "ab".repeat(50_000) };
    const run = await world.steps.begin([{ ...over("input.items"), body }], input);
    return await run.ended();
  };
  expect((await ending("^b[ab]{900}")).status).toBe("succeeded");
  expect((await ending("[ab]*a[ab]{900}\\d")).error).toContain("matches took over 500 ms");
});
