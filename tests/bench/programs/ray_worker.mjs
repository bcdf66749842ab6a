import { argv } from "node:process";
import { Rayline, Worker, workflow } from "../../../dist/sdk.js";

const three = workflow({ id: "three" })
  .step("a", (_, input) => input + 1)
  .step("b", (_ctx, _input, prior) => prior.a.output + 1)
  .step("c", (_ctx, _input, prior) => prior.b.output + 1)
  .output("${steps.c.output}");

const threeInCode = workflow({ id: "three_in_code" }, async (ctx, input) => {
  const a = await ctx.step("a", () => input + 1);
  const b = await ctx.step("b", () => a + 1);
  return await ctx.step("c", () => b + 1);
});

const long = workflow({ id: "long" }, async (ctx, steps) => {
  let count = 0;
  while (count < steps) {
    count = await ctx.step("add", () => count + 1);
    if (count % 1000 === 0) await ctx.sleep("rest", { ms: 1 });
  }
  return count;
});

const waiting = workflow({ id: "waiting" }, async (ctx, key) => {
  await ctx.step("before", () => key);
  return await ctx.ask("go", { question: `Go on with ${key}?` });
});

await new Worker(new Rayline({ endpoint: argv[2] }), { concurrency: 64 })
  .register(three, threeInCode, long, waiting).start();
console.log("ready");
