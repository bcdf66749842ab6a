// Serves the example of 200 documents. It notes in `steps` when a step's body begins, and when the
// function is given a step's result, which is only once the step has finished.

import { appendFileSync } from "node:fs";
import { argv } from "node:process";
import { setTimeout as pause } from "node:timers/promises";
import { classifyDocuments } from "../../examples/classify-documents/classify_documents.ts";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";

function watched(ctx, prefix = "") {
  const note = (what, name) => appendFileSync("steps", `${what} ${ctx.runId} ${prefix}${name}\n`);
  return {
    ...ctx,
    async step(name, work, options) {
      const output = await ctx.step(name, async (step) => {
        note("began", name);
        await pause(Math.random() * 40);
        return work(step);
      }, options);
      note("finished", name);
      return output;
    },
    map: (name, items, each, options) =>
      ctx.map(name, items, (ctx, item, at) => each(watched(ctx, `${name}[${at}]/`), item), options),
  };
}

const { id, code } = classifyDocuments;
await new Worker(new Rayline({ endpoint: argv[2] }))
  .register(workflow({ id }, (ctx, input) => code(watched(ctx), input))).serve();
