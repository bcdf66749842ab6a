import { argv } from "node:process";
import { Rayline, Worker, workflow } from "../../../dist/sdk.js";

const three = workflow({ id: "three" })
  .step("a", (_, input) => input + 1)
  .step("b", (_ctx, _input, prior) => prior.a.output + 1)
  .step("c", (_ctx, _input, prior) => prior.b.output + 1)
  .output("${steps.c.output}");

await new Worker(new Rayline({ endpoint: argv[2] }), { concurrency: 64 }).register(three).start();
console.log("ready");
