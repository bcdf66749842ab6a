import { expect } from "expect";
import { workflow } from "../../sdk/mod.ts";
import { until } from "../support/until.ts";
import { createStudio } from "./studio.ts";

async function withWorkflows() {
  const studio = await createStudio();
  const { promise, resolve } = Promise.withResolvers();
  await studio.work([
    workflow({ id: "double" }).step("a", (_, input) => input * 2).output("${steps.a.output}"),
    workflow({ id: "slow" }).step("a", () => promise).output("${steps.a.output}"),
  ], { concurrency: 64 });
  const run = (definitionId, input) =>
    studio.ray.runs.startAndWait({ definitionId, input }).then(({ output }) => output);
  return Object.assign(studio, { run, finishSlow: resolve });
}

Deno.test("starts of one turn share requests, and neither a slow nor a bad one holds up the rest", async () => {
  await using studio = await withWorkflows();
  const slow = studio.run("slow");
  const missing = studio.run("missing").catch((error) => error);
  const inputs = [...Array(118).keys()];

  expect(await Promise.all(inputs.map((n) => studio.run("double", n))))
    .toEqual(inputs.map((n) => n * 2));
  expect(await missing).toMatchObject({ status: 404, body: { error: "not_found" } });
  studio.finishSlow("late");
  expect(await slow).toBe("late");
  expect(studio.sentTo("/runs/batch").map(({ body }) => body.runs.length)).toEqual([100, 20]);
  expect(studio.sentTo("/runs")).toEqual([]);
});

Deno.test("when a shared request's answer is lost, each of its runs is still started once", async () => {
  await using studio = await withWorkflows();
  studio.intercept = async ({ path }, passOn) => {
    const response = await passOn();
    if (!path.endsWith("/batch")) return response;
    await response.body.cancel();
    throw new TypeError("the network is down");
  };

  expect(await Promise.all([1, 2, 3].map((n) => studio.run("double", n)))).toEqual([2, 4, 6]);
  expect((await studio.ray.runs.list()).runs).toHaveLength(3);
});

Deno.test("shared starts outlast their hold, and a restart", async () => {
  await using studio = await withWorkflows();
  const results = Promise.all([studio.run("slow"), studio.run("slow")]);
  await until(() => (studio.world.clock.advance(1000), studio.sentTo("/events").length >= 2));
  await studio.restart();
  studio.finishSlow("done");

  expect(await results).toEqual(["done", "done"]);
  expect(studio.sentTo("/runs/batch")).toHaveLength(1);
});

Deno.test("a start that nests too deeply is refused alone, and a batch of 101 at once", async () => {
  await using studio = await withWorkflows();
  const deep = JSON.parse("[".repeat(200) + "]".repeat(200));
  const refusal = studio.run("double", deep).catch((error) => error);
  expect(await studio.run("double", 2)).toBe(4);
  expect((await refusal).message).toContain("nests more than");

  const runs = Array(101).fill({ definition_id: "double" });
  expect(await studio.world.post("/v1/api/runs/batch", { runs }))
    .toMatchObject({ status: 400, body: { field: "runs" } });
});
