// How long a request waits while the daemon does long work.

import { equal } from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { createProject } from "../support/ray.ts";
import { stepsClient, task } from "../support/steps.ts";
import { inParallel, pause, timeMs } from "./measure.ts";
import { batchOf } from "./traces.ts";

const RUN_STORE = ".raymond/serve-state/ray.runs.db";
const ITEMS = 100_000;
const BATCH_SPANS = 10_000;
const BATCHES = 3;
const RUNS = 2000;

/** On a busy machine the wait says little, so the daemon's processor time during one is given too. */
async function longestWait({ url, process: { pid } }, name, work) {
  const probe = new Worker(import.meta.resolve("./health_probe.ts"), { type: "module" });
  const ask = (message) =>
    new Promise((resolve) => {
      probe.onmessage = ({ data }) => resolve(data);
      probe.postMessage(message);
    });
  await ask({ url, pid });
  const tookMs = await timeMs(work);
  const { waitMs, cpuMs } = await ask("stop");
  probe.terminate();
  return `  ${name}, in ${(tookMs / 1000).toFixed(1)} s: ` +
    `${waitMs.toFixed(0)} ms (${cpuMs.toFixed(0)} ms of CPU)`;
}

async function startForeach(steps, user) {
  const run = await steps.start("wide", {
    input: [...Array(ITEMS).keys()],
    correlation: { user_id: user },
  });
  equal((await steps.claim({ run_id: run.id, max: 1, wait_ms: 60_000 })).length, 1);
  return run;
}

/** Ends the foreach, and adds small ended runs of the same user. */
async function endRuns(daemon, foreach, user) {
  const steps = stepsClient(daemon);
  await foreach.cancel();
  await inParallel(RUNS, 64, () => steps.start("empty", { correlation: { user_id: user } }));
  while (/^ray_outbox_backlog.* [1-9]/m.test((await daemon.get("/metrics")).body)) await pause(200);
}

function isSwept(project) {
  using db = new DatabaseSync(project.path(RUN_STORE), { readOnly: true, timeout: 5000 });
  return !db.prepare(
    "SELECT 1 FROM runs UNION ALL SELECT 1 FROM counters WHERE unwiped_deletions > 0",
  ).get();
}

export async function stalls() {
  await using project = createProject();
  let daemon = await project.serve();
  const steps = stepsClient(daemon);
  const lines = ["The longest wait for /healthz during"];
  const during = async (name, work) =>
    console.error(lines[lines.push(await longestWait(daemon, name, work)) - 1]);
  const body = task("item", { input: "${item}" });
  await steps.define("wide", [
    { id: "each", kind: "foreach", over: "input", max_items: ITEMS, body },
  ]);
  await steps.define("empty", []);

  await during("ingest of 30,000 spans, in the largest batches", async () => {
    for (let batch = 0; batch < BATCHES; batch++) {
      const spans = batchOf(batch * BATCH_SPANS / 10, BATCH_SPANS);
      equal((await daemon.post("/v1/ingest", spans)).body.accepted, BATCH_SPANS);
    }
  });
  await during("ingest of 10,000 scores", async () => {
    const scores = Array.from({ length: BATCH_SPANS }, (_, index) => (
      { trace_id: (index + 1).toString(16).padStart(32, "0"), scorer_id: "tone", value: 1 }
    ));
    const { body } = await daemon.post("/v1/ingest", { scores });
    equal(body.accepted, BATCH_SPANS, JSON.stringify(body.errors?.[0]));
  });
  await during("ingest of 20 spans of 28,000 different words", async () => {
    const text = (seed) =>
      Array.from({ length: 14_000 }, (_, n) => `w${(n * 31 + seed) % 50_000}`).join(" ");
    const spans = JSON.parse(batchOf(0, 20)).spans.map((span, index) => (
      { ...span, input: text(index), output: text(index + 100), correlation: { user_id: "wordy" } }
    ));
    equal((await daemon.post("/v1/ingest", { spans })).body.accepted, spans.length);
  });
  await during("searches for 1 to 12 common words", async () => {
    for (
      const words of ["parcel", "parcel refund", "where is the parcel of it on its way a lost due"]
    ) {
      for (const order of ["asc", "desc"]) {
        const query = new URLSearchParams({ q: words, order, limit: "500" });
        equal((await steps.get(`/traces?${query}`)).status, 200);
      }
    }
  });
  await during("erasure of those large spans", async () => {
    equal((await daemon.call("DELETE", "/v1/api/subjects/wordy")).body.spans, 20);
  });

  let foreach;
  await during("the start of a foreach of 100,000 items", async () => {
    foreach = await startForeach(steps, "erased");
  });
  await during("reading its totals, its graph and a search of its steps", async () => {
    for (const view of ["overview", "groups", "graph", "attempts?q=137", "journal?q=nowhere"]) {
      equal((await steps.get(`${foreach.path}/${view}`)).status, 200);
    }
  });
  await during(
    "cancelling it, and ending 2,000 small runs",
    () => endRuns(daemon, foreach, "erased"),
  );
  await during("erasure of those runs", async () => {
    equal((await daemon.call("DELETE", "/v1/api/subjects/erased")).body.runs_erased, RUNS + 1);
  });

  await endRuns(daemon, await startForeach(steps, "expired"), "expired");
  await daemon.process.kill("SIGTERM");
  {
    using db = new DatabaseSync(project.path(RUN_STORE));
    db.exec("UPDATE runs SET updated_ms = updated_ms - 2e8, ended_ms = ended_ms - 2e8");
  }
  daemon = await project.serve(["--retention-days", "1"]);
  await during("a sweep of as many runs, and of the 30,000 spans", async () => {
    while (!isSwept(project)) await pause(200);
  });
  equal((await daemon.get("/v1/api/traces?q=parcel")).body.traces.length, 0);
  return lines.join("\n");
}
