import { expect } from "expect";
import * as fc from "fast-check";
import { parseJson } from "../../core/base/json.ts";
import { parseExactly, toJson } from "../../sdk/json.ts";
import { Rayline, runLocal, Worker, workflow } from "../../sdk/mod.ts";
import { createStudio } from "./studio.ts";

const ID = 1234567890123456789n;

Deno.test("an integer past 2^53 is read as a BigInt, and all else as JSON.parse reads it", () => {
  const lookalikes = [`:${ID}`, `\\":${ID},"`, "\\", 0.1234567890123456, 1.5e300, 2 ** 53 - 1];
  const property = fc.property(fc.string(), fc.bigInt({ min: 2n ** 53n }), (text, long) => {
    const value = [text, long, ...lookalikes, { [`,${ID}`]: -long }];
    expect(parseExactly(toJson(value))).toEqual(value);
  });
  fc.assert(property, { seed: 5, numRuns: 100 });
});

Deno.test("an id past 2^53 reaches a handler, a function, a replay and the client whole", async () => {
  await using studio = await createStudio();
  const steps = workflow({ id: "steps" })
    .step("a", (_ctx, id) => id + 1n)
    .step("b", (_ctx, _input, prior) => prior.a.output + 1n)
    .output("${steps.b.output}");
  const code = workflow({ id: "code" }, async (ctx, id) => {
    const next = await ctx.step("a", () => id + 1n);
    return await ctx.call("b", { definition: "steps", input: next }) + 1n;
  });
  await studio.work([steps, code]);
  expect((await studio.ended(await studio.start(code, ID))).run.output).toBe(ID + 4n);
  expect((await runLocal(code, { input: ID, calls: { b: (id) => id } })).output).toBe(ID + 2n);
});

Deno.test("a parseJson of one's own also reads a handler's prior, and runLocal's values", async () => {
  await using studio = await createStudio();
  const steps = workflow({ id: "steps" })
    .step("a", () => ID)
    .step("b", (_ctx, _input, prior) => prior.a.output.rawJSON)
    .output("${steps.b.output}");
  const worker = new Worker(new Rayline({ endpoint: studio.world.url, parseJson })).register(steps);
  await worker.start();
  const { run } = await studio.ended(await studio.start(steps)).finally(() => worker.stop());
  expect(run.output).toBe(`${ID}`);
  const code = workflow({ id: "code" }, async (ctx) => (await ctx.step("a", () => ID)).rawJSON);
  expect((await runLocal(code, { parseJson })).output).toBe(`${ID}`);
});
