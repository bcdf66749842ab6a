// The user's workers: one of step runs that speaks the protocol itself, and the SDK's for code.

import { expect } from "expect";
import { setTimeout as pause } from "node:timers/promises";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { KEY } from "./daemon.ts";
import { DEFINITIONS, refund } from "./workflows.ts";

const USAGE = { model: "claude-sonnet-4-5", input_tokens: 1000, output_tokens: 100 };
export const STEP_COST_USD = 0.0045;

/**
 * Works until `load.isOver`. It notes in `load.outputs` each result that was acknowledged, and in
 * `load.billed` the run of each that it has reported.
 */
export async function work(load) {
  const { daemon, dice } = load;
  const post = (path, body) => daemon.post(`/steps/${path}`, body);

  async function serve(lease) {
    const { lease_id: id, run_id: runId, step_key: stepKey, started } = lease;
    const step = `${runId} ${stepKey}`;
    if (!started && (await post(`${id}/started`)).status !== 200) return;
    begin(load, step);
    await pause(dice.below(30));
    const hasVanished = !load.isCalm && dice.chance(0.02);
    if (hasVanished) return;
    const output = crypto.randomUUID();
    const { status } = await post(`${id}/complete`, { output, usage: USAGE });
    expect([200, 409]).toContain(status);
    load.billed.push(runId);
    if (status === 200) load.outputs.set(step, output);
  }

  const definitions = Object.keys(DEFINITIONS).map((id) => ({ id }));
  while (!load.isOver) {
    const claim = { worker_id: "w", max: 4, wait_ms: 500, start: dice.chance(0.5), definitions };
    await Promise.all((await post("claim", claim)).body.leases.map(serve));
  }
}

export async function startCodeWorker(load) {
  const flow = workflow({ id: "refund" }, (ctx, input) =>
    refund(ctx, async (name, options) => {
      const step = `${ctx.runId} ${name}`;
      const output = await ctx.step(name, async (body) => {
        load.watch(async () => begin(load, step));
        body.setUsage(USAGE);
        await pause(load.dice.below(30));
        return crypto.randomUUID();
      }, options);
      if (load.records.lines("bodies").includes(step)) load.outputs.set(step, output);
    }, input));
  const client = new Rayline({ endpoint: load.daemon.url, apiKey: KEY });
  const worker = new Worker(client, { onError() {} }).register(flow);
  await worker.start();
  return { [Symbol.asyncDispose]: () => worker.stop({ timeoutMs: 0 }) };
}

function begin({ outputs, noteBody }, step) {
  if (outputs.has(step)) throw new Error(`The result of ${step} was acknowledged, and is gone`);
  noteBody(step);
}
