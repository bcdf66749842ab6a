import { expect } from "expect";
import { appendFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";

const USAGE = { model: "claude-sonnet-4-5", input_tokens: 1000, output_tokens: 100 };

/** Works until `load.isOver`, and notes in `load.outputs` each one that was acknowledged. */
export async function work(load) {
  const { daemon, project } = load;
  const post = (path, body) =>
    daemon.commandWithRetry((api) => api.post(`/v1/api/steps/${path}`, body));

  async function serve(lease) {
    const { lease_id: id, run_id: runId, step_key: stepKey, started } = lease;
    const step = `${runId} ${stepKey}`;
    if (!started && (await post(`${id}/started`)).status !== 200) return;
    expect([...load.outputs.keys()]).not.toContain(step);
    appendFileSync(project.path("bodies"), `${step}\n`);
    await pause(Math.random() * 30);
    const hasVanished = !load.isCalm && Math.random() < 0.02;
    if (hasVanished) return;
    const output = crypto.randomUUID();
    const { status } = await post(`${id}/complete`, { output, usage: USAGE });
    expect([200, 409]).toContain(status);
    if (status === 200) load.outputs.set(step, output);
  }

  while (!load.isOver) {
    const claim = { worker_id: "w", max: 4, wait_ms: 200, start: Math.random() < 0.5 };
    await Promise.all((await post("claim", claim)).body.leases.map(serve));
  }
}
