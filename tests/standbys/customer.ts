// A program that uses the daemons whose URLs it is given, with a worker of its own.
//
// It keeps runs going, and starts one of the workflow that each line of its input names. It prints
// each start that was acknowledged. At the end of its input it prints how every one of them ended.

import { appendFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";

const [pauseMs, ...endpoint] = Deno.args;
const ray = new Rayline({ endpoint, apiKey: Deno.env.get("RAY_KEY") });
const note = (line) => appendFileSync(`${Deno.env.get("SHARED")}/effects`, `${line}\n`);

const inCode = workflow({ id: "in_code" }, async (ctx, name) => {
  await ctx.step("prepare", () => name);
  await ctx.step("pay", () => note(name), { effect: "at_most_once" });
  return name;
});
const worker = new Worker(ray, { onError() {} }).register(inCode);
await worker.start();

const started = new Map();
async function start(definitionId) {
  const name = `${definitionId}-${crypto.randomUUID()}`;
  const { runId } = await ray.runs.start({ definitionId, input: name });
  started.set(name, runId);
  console.log(`started ${name}`);
}

let isOver = false;
const load = ["in_code", "in_daemon", "on_worker"].map(async (definitionId) => {
  while (!isOver) {
    await start(definitionId);
    await new Promise((resolve) => setTimeout(resolve, Number(pauseMs)));
  }
});
for await (const definitionId of createInterface({ input: process.stdin })) {
  await start(definitionId);
}
isOver = true;
await Promise.all(load);

const ended = {};
for (const [name, runId] of started) {
  ended[name] = await ray.runs.wait(runId).then(
    ({ output }) => ({ output }),
    ({ message }) => ({ message }),
  );
}
let stored = 0;
for (let cursor, isFirst = true; cursor || isFirst; isFirst = false) {
  const { runs, page } = await ray.runs.list({ cursor, limit: 100 });
  stored += runs.length;
  cursor = page.nextCursor;
}
console.log(JSON.stringify({ ended, stored }));
Deno.exit();
