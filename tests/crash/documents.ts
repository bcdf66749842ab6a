import { buildSync } from "esbuild";
import { expect } from "expect";
import { globSync } from "node:fs";
import { writeSamples } from "../../examples/classify-documents/samples.ts";
import { createProject, inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";

const FLAGS = [
  `--root=${inRepository("examples/classify-documents")}`,
  "--lease-ttl-ms=500",
  "--max-step-repeats=0",
];
const MOST_STEPS_IN_A_LIFE = 90;
const RUNTIMES = [["node"], [Deno.execPath(), "run", "-A"]];

/**
 * Kills the worker, the daemon or both amid runs of the example of 200 documents. The worker is in
 * Node and Deno by turns.
 */
export async function crashDocuments(kills, onKill = () => {}) {
  await using project = createProject();
  buildSync({
    entryPoints: [inRepository("tests/crash/documents_worker.ts")],
    outfile: project.path("worker.mjs"),
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
  });
  let daemon = await project.serve(FLAGS);
  const tally = { runs: 0, kills: 0, workers: 0, unknownOutcomes: 0 };
  function startWorker() {
    const [program, ...args] = RUNTIMES[tally.workers++ % RUNTIMES.length];
    return project.spawn([...args, "worker.mjs", daemon.url], { program });
  }
  let worker = startWorker();

  async function kill() {
    // The first three cover every choice, so that a short test has each.
    const choice = tally.kills < 3 ? tally.kills : Math.floor(Math.random() * 3);
    const [killsWorker, killsDaemon] = [choice !== 1, choice !== 0];
    expect(worker).toMatchObject({ code: undefined });
    await Promise.all([
      killsWorker && worker.kill("SIGKILL"),
      killsDaemon && daemon.process.kill("SIGKILL"),
    ]);
    if (killsDaemon) daemon = await project.serve(FLAGS, { port: daemon.port });
    if (killsWorker) worker = startWorker();
    onKill(++tally.kills);
  }

  /** Does what a person would, and gives the run. `unknown` gets the steps that were cut off. */
  async function attend(runId, unknown) {
    const path = `/v1/api/runs/${runId}`;
    for (const { ask_id: id } of (await daemon.get("/v1/api/asks")).body.asks) {
      await daemon.post(`${path}/asks/${encodeURIComponent(id)}`, { choice: "letter" });
    }
    const [run] = (await daemon.get("/v1/api/runs?limit=50")).body.runs
      .filter(({ run_id: id }) => id === runId);
    if (run.status !== "failed") return run;
    expect(run.error).toMatch(/^step "documents\[\d+\]\/file".*outcome is unknown/);
    const [, step] = run.error.split('"');
    unknown.add(step);
    expect(await daemon.post(`${path}/retry`, { step, output: null })).toMatchObject({
      status: 200,
    });
    return run;
  }

  while (tally.kills < kills) {
    const input = writeSamples(project.path(`run${++tally.runs}`));
    const start = { definition_id: "classify_documents", input };
    const runId = await until(async () => (await daemon.post("/v1/api/runs", start)).body.run_id);
    const notes = () =>
      project.lines("steps").map((line) => line.split(" ")).filter(([, id]) => id === runId);
    const begun = () => notes().filter(([what]) => what === "began").length;
    const unknown = new Set();
    const hasSucceeded = async () => (await attend(runId, unknown)).status === "succeeded";
    while (tally.kills < kills && !await hasSucceeded()) {
      const due = begun() + 1 + Math.random() * MOST_STEPS_IN_A_LIFE;
      await until(async () => await hasSucceeded() || begun() >= due);
      await kill();
    }
    await until(hasSucceeded);

    checkNoRepeats(notes());
    const filed = new Set(
      globSync("*/*", { cwd: input.archive }).map((path) => path.slice(-7, -4)),
    );
    const missing = [...Array(200).keys()].filter((index) =>
      !filed.has(String(index).padStart(3, "0")) && !unknown.has(`documents[${index}]/file`)
    );
    expect(missing).toEqual([]);
    tally.unknownOutcomes += unknown.size;
  }
  return tally;
}

function checkNoRepeats(notes) {
  const mayNotBegin = new Set();
  const repeated = [];
  for (const [what, , key] of notes) {
    if (what === "began" && mayNotBegin.has(key)) repeated.push(key);
    if (what === "finished" || key.endsWith("/file")) mayNotBegin.add(key);
  }
  expect(repeated).toEqual([]);
  // Two steps for each document, and "list".
  expect(mayNotBegin.size).toBe(401);
}
