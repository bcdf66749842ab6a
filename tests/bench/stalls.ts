// How long a request waits while the daemon does long work.

import { equal } from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient, task } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { chosen, inParallel, pause, timeMs } from "./measure.ts";
import { batchOf } from "./traces.ts";
import { deliver, deliveriesSettled, serveWebhook } from "./webhook.ts";
import { startWorker } from "./workers.ts";

const RUN_STORE = ".raymond/serve-state/ray.runs.db";
const ITEMS = 100_000;
const BATCH_SPANS = 10_000;
const BATCHES = 3;
const RUNS = 2000;
const FRAMES = 5000;
const HELD = 100_000;

/** On a busy machine the wait says little, so the daemon's processor time during one is given too. */
async function longestWait({ url, process: { pid } }, name, work) {
  const probe = new globalThis.Worker(import.meta.resolve("./health_probe.ts"), { type: "module" });
  const ask = (message) =>
    new Promise((resolve) => {
      probe.onmessage = ({ data }) => resolve(data);
      probe.postMessage(message);
    });
  await ask({ url, pid });
  const tookMs = await timeMs(work);
  const { waitMs, cpuMs: busyMs } = await ask("stop");
  probe.terminate();
  return `  ${name}, in ${(tookMs / 1000).toFixed(1)} s: ` +
    `${waitMs.toFixed(0)} ms (${busyMs.toFixed(0)} ms of CPU)`;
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

async function tracesAndErasure(project, watch) {
  let daemon = await project.serve();
  const steps = stepsClient(daemon);
  const during = (name, work) => watch(daemon, name, work);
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
}

function isChangingLimits(project) {
  using db = new DatabaseSync(project.path(RUN_STORE), { readOnly: true, timeout: 5000 });
  return db.prepare("SELECT 1 FROM limit_state WHERE config_hash = 'unfinished'").get();
}

const expectOk = ({ status, body }) => (equal(status, 200, JSON.stringify(body)), body);

const limitOnSteps = (name, count) => ({
  ".raymond/config.toml": `[limit.${name}]\nsteps = ${count}\nworkflows = ["*"]`,
});

async function foreachEnds(project, watch) {
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  // All but the first item are skipped, so that one report ends them all.
  const when = { path: "index", op: "eq", value: 0 };
  const each = (more) => [
    { id: "each", kind: "foreach", over: "input", max_items: ITEMS, body: task("item", more) },
  ];
  await steps.define("wide", each({ input: "${item}", effect: "at_most_once" }));
  const run = await startForeach(steps, "any");
  await watch(daemon, "cancelling a foreach of 100,000 items", run.cancel);
  await watch(daemon, "retrying it", async () => {
    expectOk(await steps.post(`${run.path}/retry`, {}));
    await steps.claim({ max: 1, wait_ms: 60_000 });
  });
  await run.cancel();
  await steps.define("wide", each({ input: "${item}", when }));
  await steps.start("wide", { input: [...Array(ITEMS).keys()] });
  const [lease] = await steps.claim({ max: 1, wait_ms: 60_000 });
  await watch(daemon, "collecting the results of one", async () => {
    expectOk(await lease.complete(1));
    await until(async () => (await steps.get("/runs?status=succeeded")).body.runs.length > 0);
  });
}

/** Every item may run at once, and all of them are under a limit. */
async function foreachAtOnce(project, watch) {
  project.write(limitOnSteps("model", 1000));
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  const during = (name, work) => watch(daemon, name, work);
  const define = (more) => {
    const body = task("item", {
      input: "${item}",
      retry: { max_attempts: 2, initial_ms: 0 },
      ...more,
    });
    const sizes = { max_items: ITEMS, concurrency: ITEMS };
    return steps.define("wide", [{ id: "each", kind: "foreach", over: "input", ...sizes, body }]);
  };
  const claim = () => steps.claim({ max: 100, wait_ms: 60_000 });
  await define();
  let run;
  await during("the start of a foreach with a concurrency of 100,000", async () => {
    run = await startForeach(steps, "any");
  });
  await during("leasing 500 of its items, and trying 5 again", async () => {
    for (let claims = 0; claims < 5; claims++) expectOk(await (await claim()).at(-1).fail());
  });
  await define({ step_timeout_ms: 600_000 });
  await during("moving it", async () => expectOk(await steps.post(`${run.path}/move`, {})));
  await during("cancelling it", run.cancel);
  await during("retrying it with an output for its last item", async () => {
    const stepKey = `each[${ITEMS - 1}]`;
    expectOk(await steps.post(`${run.path}/retry`, { output: 1, step: stepKey }));
    await claim();
  });
  await run.cancel();
  await during("a retry with an output that names no item, and is refused", async () => {
    equal((await steps.post(`${run.path}/retry`, { output: 1 })).status, 409);
  });
}

async function longHistory(project, watch) {
  const daemon = await project.serve();
  const steps = stepsClient(daemon);
  const ray = new Rayline({ endpoint: daemon.url });
  const flow = workflow({ id: "long" }, async (ctx) => {
    await ctx.map("each", Array(ITEMS), (ctx) => ctx.step("one", () => 1), { concurrency: 100 });
    await ctx.step("last", () => Promise.reject(new Error("no")), { retry: { maxAttempts: 1 } });
  });
  /** A new worker has to replay the run. */
  async function serveUntilFailed(count) {
    const worker = new Worker(ray).register(flow);
    await worker.start();
    while ((await steps.get("/runs?status=failed")).body.runs.length < count) await pause(200);
    await worker.stop();
  }
  await steps.define("long", { form: "code" });
  const { path } = await steps.start("long");
  await watch(daemon, "a code run of 100,000 steps", () => serveUntilFailed(1));
  const call = async (name, body) => expectOk(await steps.post(`${path}/${name}`, body));
  await watch(daemon, "reading its graph", async () => expectOk(await steps.get(`${path}/graph`)));
  await watch(daemon, "forking it at its end", () => call("fork", { at: "last" }));
  await watch(daemon, "the replay of that fork", () => serveUntilFailed(2));
  await watch(daemon, "retrying the original", () => call("retry", {}));
}

async function deepStack(project, watch) {
  project.write({
    "flow/workflow.yaml": "",
    "flow/START.sh": `((RAYMOND_INPUT < ${FRAMES})) || { echo '<goto>ASK</goto>'; exit; }
      echo "<call return='ASK' input='$((RAYMOND_INPUT + 1))'>START</call>"`,
    "flow/ASK.sh": `echo '<ask next="ASK">?</ask>'`,
  });
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("flow");
  await run.event("agent_ask_started");
  await watch(daemon, "forking a run that is 5,000 calls deep", async () => {
    expectOk(await daemon.post(`/v1/api/runs/${run.id}/fork`, { at: "ASK" }));
  });
}

async function heldRuns(project, watch) {
  project.write(limitOnSteps("model", 1));
  let daemon = await project.serve();
  const steps = stepsClient(daemon);
  await steps.define("flow", [task("a")]);
  await watch(daemon, "starting 100,000 runs that a limit holds, in batches", async () => {
    const runs = Array(100).fill({ definition_id: "flow" });
    await inParallel(
      HELD / 100,
      1,
      async () => expectOk(await steps.post("/runs/batch", { runs })),
    );
  });
  await watch(daemon, "the first pages of a bulk cancel of them", async () => {
    for (let pages = 0, cursor; pages < 3; pages++) {
      const body = { definition_id: "flow", dry_run: false, cursor };
      const { done, page } = expectOk(await steps.post("/bulk/cancel", body));
      equal(done.length, 100);
      cursor = page.next_cursor;
    }
  });
  for (
    const [change, config] of [
      ["as it was", limitOnSteps("model", 1)],
      ["raised to 1,000", limitOnSteps("model", 1000)],
      ["renamed", limitOnSteps("other", 1000)],
      ["removed", { ".raymond/config.toml": "" }],
    ]
  ) {
    await daemon.process.kill("SIGTERM");
    project.write(config);
    const startMs = await timeMs(async () => daemon = await project.serve());
    const name = `that limit ${change}, after a start-up of ${startMs.toFixed(0)} ms`;
    await watch(daemon, name, async () => {
      do await pause(500); while (isChangingLimits(project));
    });
  }
}

async function largeFiles(project, watch) {
  const write = (dir) =>
    `head -c 50000000 /dev/urandom > "${dir}/large"
    for n in {1..5000}; do echo $n > "${dir}/$n"; done; echo '<result></result>'`;
  project.write({
    "tree/workflow.yaml": "workspace: worktree",
    "tree/START.sh": write("."),
    "far/workflow.yaml": "queue: far",
    "far/START.sh": write("$RAYMOND_TASK_FOLDER"),
  });
  project.git("add", "-A");
  project.git("commit", "-m", "First");
  const daemon = await project.serve(["--root", "."]);
  await using clone = createProject();
  await startWorker(clone, daemon.url);
  const runOf = (id) => async () =>
    equal((await (await daemon.start(id)).ended()).status, "completed");
  await watch(daemon, "a checkpoint of 50 MB and 5,000 files", runOf("tree"));
  await watch(daemon, "a task folder as large, from a worker", runOf("far"));
}

async function largeDeliveries(project, watch) {
  const daemon = await serveWebhook(project);
  for (const megabytes of [5, 25]) {
    const commits = Array(megabytes * 1000).fill({ id: 1, message: "m".repeat(975) });
    const body = JSON.stringify({ key: "k", commits });
    await watch(
      daemon,
      `a webhook's delivery of ${megabytes} MB`,
      () => deliver(daemon, body).then(() => deliveriesSettled(daemon)),
    );
  }
}

const JOBS = {
  tracesAndErasure,
  foreachEnds,
  foreachAtOnce,
  longHistory,
  deepStack,
  heldRuns,
  largeFiles,
  largeDeliveries,
};

export async function stalls() {
  const lines = ["The longest wait for /healthz during"];
  for (const [, job] of chosen(JOBS)) {
    await using project = createProject();
    await job(project, async (...args) => {
      lines.push(await longestWait(...args));
      console.error(lines.at(-1));
    });
  }
  return lines.join("\n");
}
