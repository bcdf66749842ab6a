import { expect } from "expect";
import { z } from "zod";
import { typed, workflow } from "../../sdk/mod.ts";

const nothing = () => {};

Deno.test("options become snake_case, and templates, predicates and schemas stay as written", () => {
  const inputSchema = { type: "object", additionalProperties: false, minProperties: 1 };
  const when = { path: "input.shipTo", op: "eq", value: { postCode: "N1" } };
  const child = workflow({ id: "child", version: 3 });

  const document = workflow({ id: "all", version: 2, inputSchema, limits: { maxCostUsd: 1 } })
    .step("a", nothing, {
      when,
      input: { onError: 1 },
      retry: { maxAttempts: 2 },
      stepTimeoutMs: 5,
    })
    .sleep("b", { ms: 1 })
    .sleepUntil("c", { at: "${input.dueAt}" })
    .waitFor("d", { event: "e", key: "k", timeoutMs: 9, acceptParked: false, payload: typed() })
    .parallel("e", (branches) => branches.step("f", nothing).agent("g", nothing), { when })
    .foreach("h", { over: "input.myList", maxItems: 2 }, (body) => body.step("i", nothing))
    .loop("j", { maxIterations: 2, until: when }, (body) => body.agent("k", nothing))
    .subworkflow("l", { definition: child, onError: "continue" })
    .output({ myKey: "${steps.a.output}" })
    .document();

  expect(document).toStrictEqual({
    id: "all",
    kind: "workflow",
    version: 2,
    body: {
      input_schema: inputSchema,
      limits: { max_cost_usd: 1 },
      output: { myKey: "${steps.a.output}" },
      steps: [
        {
          id: "a",
          kind: "task",
          when,
          input: { onError: 1 },
          retry: { max_attempts: 2 },
          step_timeout_ms: 5,
        },
        { id: "b", kind: "sleep", ms: 1 },
        { id: "c", kind: "sleep_until", at: "${input.dueAt}" },
        { id: "d", kind: "wait_event", event: "e", key: "k", timeout_ms: 9, accept_parked: false },
        {
          id: "e",
          kind: "parallel",
          when,
          branches: [{ id: "f", kind: "task" }, { id: "g", kind: "agent" }],
        },
        {
          id: "h",
          kind: "foreach",
          over: "input.myList",
          max_items: 2,
          body: { id: "i", kind: "task" },
        },
        { id: "j", kind: "loop", max_iterations: 2, until: when, body: { id: "k", kind: "agent" } },
        { id: "l", kind: "subworkflow", definition: "child", version: 3, on_error: "continue" },
      ],
    },
  });
});

Deno.test("two workflows share a beginning without changing it or each other", () => {
  const beginning = workflow({ id: "shared" }).step("first", nothing);
  const left = beginning.step("left", nothing).output("L");
  const right = beginning.step("right", nothing);
  left.document().body.steps[0].id = "changed";

  const idsOf = (built) => built.document().body.steps.map(({ id }) => id);
  expect([beginning, left, right].map(idsOf)).toEqual([["first"], ["first", "left"], [
    "first",
    "right",
  ]]);
  expect(right.document().body).not.toHaveProperty("output");
});

Deno.test("a zod schema is stored as JSON Schema", () => {
  const { body } = workflow({ id: "a", inputSchema: z.object({ userName: z.string() }) })
    .document();
  expect(body.input_schema).toMatchObject({ type: "object", required: ["userName"] });
});

Deno.test("what cannot become a definition is refused where it is written", () => {
  const flow = workflow({ id: "a" });
  const twoSteps = (body) => body.step("c", nothing).step("d", nothing);
  expect(() => flow.step("b", { retry: {} })).toThrow('Step "b" needs a handler');
  expect(() => flow.foreach("b", { over: "input" }, twoSteps)).toThrow("exactly one step");
  expect(() => workflow("a")).toThrow("needs an id");
  expect(() => workflow({ id: "a", limit: { maxCostUsd: 1 } })).toThrow("has no option limit");
  expect(() => flow.parallel("b", nothing)).toThrow("must return its steps");
  expect(() => workflow({ id: "a", inputSchema: { "~standard": {} } })).toThrow("JSON Schema");
});
