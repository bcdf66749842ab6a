// The jobs that growth.ts measures. `work` may give the CPU time of its worker, in ms.

import { equal } from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { MiB } from "../../core/base/limits.ts";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { cpuMs, inParallel } from "../bench/measure.ts";
import { deliver, deliveriesSettled, serveWebhook } from "../bench/webhook.ts";
import { startWorker } from "../bench/workers.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
import { startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient, task, waitFor } from "../support/steps.ts";
import { span, traceId } from "../traces/lab.ts";
import { times } from "./capped.ts";

const END = "echo '<result></result>'";

/** With no input of its own, a task would get the whole of its run's. */
const idle = (id) => task(id, { input: 0 });

const states = (filesOf, meanwhile) => ({
  files: (size) => ({ "flow/workflow.yaml": "", ...filesOf(size) }),
  async work(daemon, size) {
    const run = await daemon.start("flow");
    await meanwhile?.(daemon, run, size);
    equal((await run.ended()).status, "completed");
  },
});

const nodes = (nodesOf, output = 1) => ({
  async work(daemon, size) {
    const steps = stepsClient(daemon);
    const { id: run_id } = await steps.begin(nodesOf(size), times(size, Number));
    const known = { run_id, revision: 0 };
    for (let left = size; left > 0;) {
      const leases = await steps.claim({ known_results: [known], wait_ms: 20_000 });
      left -= leases.length;
      known.revision = leases[0].new_results.at(-1)?.revision ?? known.revision;
      await Promise.all(leases.map((lease) => lease.complete(output)));
    }
    await new Rayline({ endpoint: daemon.url }).runs.wait(run_id);
  },
});

/** 300 runs in a row, beside `size` workers that wait for the same workflow or for another. */
const besideIdleWorkers = (idleId, backlogs) => ({
  async work(daemon, size) {
    const steps = stepsClient(daemon);
    for (const id of times(backlogs, (at) => `backlog${at}`)) {
      await steps.define(id, [idle("a")]);
      await steps.start(id);
    }
    const ray = new Rayline({ endpoint: daemon.url });
    const flowOf = (id) => workflow({ id }).step("a", () => 1).step("b", () => 2);
    const workers = ["flow", ...times(size, () => idleId)]
      .map((id) => new Worker(ray).register(flowOf(id)));
    await Promise.all(workers.map((worker) => worker.start()));
    for (let count = 0; count < 300; count++) await ray.runs.startAndWait({ definitionId: "flow" });
    await Promise.all(workers.map((worker) => worker.stop()));
  },
});

/** A code run with `size` as its input, on a worker in this process. */
const code = (body, afterwards) => ({
  async work(daemon, size) {
    const ray = new Rayline({ endpoint: daemon.url });
    const beforeMs = cpuMs(Deno.pid);
    const worker = new Worker(ray).register(workflow({ id: "flow" }, body));
    await worker.start();
    const run = await ray.runs.startAndWait({ definitionId: "flow", input: size });
    equal(run.output, size);
    await afterwards?.(daemon, run);
    await worker.stop();
    return cpuMs(Deno.pid) - beforeMs;
  },
});

async function count(ctx, size, between) {
  let total = 0;
  while (total < size) {
    total = await ctx.step("add", () => total + 1);
    await between?.();
  }
  return await ctx.step("last", () => total);
}

/** Forks the run at that step, and waits for the fork's end. */
async function forkAt(daemon, runId, at) {
  const { status, body } = await daemon.post(`/v1/api/runs/${runId}/fork`, { at });
  equal(status, 200, body.message);
  equal((await new Rayline({ endpoint: daemon.url }).runs.wait(body.run_id)).status, "succeeded");
}

/** A state that does `script`, and goes on until it has been visited `size` times. */
const repeat = (size, script = "") =>
  `${script}
  ((RAYMOND_INPUT + 1 < ${size})) || { ${END}; exit; }
  echo "<goto input='$((RAYMOND_INPUT + 1))'>START</goto>"`;

const inWorkspace = (filesOf) => ({
  ...states((size) => ({ "flow/workflow.yaml": "workspace: worktree", ...filesOf(size) })),
  serve(project) {
    project.commitAll();
    return project.serve(["--root", "."]);
  },
});

const onWorker = (scriptOf) => ({
  files: (size) => ({ "flow/workflow.yaml": "queue: far", "flow/START.sh": scriptOf(size) }),
  async work(daemon, _size, held) {
    const { pid } = await startWorker(held.use(createProject()), daemon.url);
    const idleMs = cpuMs(pid);
    equal((await (await daemon.start("flow")).ended()).status, "completed");
    return cpuMs(pid) - idleMs;
  },
});

/** Runs of one task, which are started in batches and then given to `work`. */
const manyRuns = (limit, work) => ({
  files: () => ({ ".raymond/config.toml": `[limit.model]\nworkflows = ["*"]\n${limit}` }),
  async work(daemon, size) {
    const steps = stepsClient(daemon);
    await steps.define("flow", [idle("a")]);
    const runs = times(100, (at) => ({ definition_id: "flow", input: { customer: at % 20 } }));
    for (let left = size; left > 0; left -= 100) await steps.post("/runs/batch", { runs });
    await work(steps, size, new Rayline({ endpoint: daemon.url }));
    equal((await steps.get("/runs?status=running")).body.runs.length, 0);
  },
});

async function completeAll(steps, size, more) {
  for (let left = size; left > 0; left--) await (await steps.lease()).complete(1, more);
}

/** By name: the usual size, and the job. */
export const JOBS = {
  "forks": [
    100,
    states((size) => ({
      "flow/START.sh": `yes '<fork>END</fork>' | head -n ${size}; echo '<join>END</join>'`,
      "flow/END.sh": END,
    })),
  ],
  "nested calls": [
    100,
    states((size) => ({
      "flow/START.sh": `((RAYMOND_INPUT < ${size})) || { ${END}; exit; }
      echo "<call return='END' input='$((RAYMOND_INPUT + 1))'>START</call>"`,
      "flow/END.sh": END,
    })),
  ],
  "asks in a row": [
    200,
    states(
      (size) => ({
        "flow/START.sh": `((RAYMOND_INPUT < ${size})) || { ${END}; exit; }
        echo '<ask next="START">?</ask>'`,
      }),
      async (daemon, run) => {
        let count = 0;
        for await (const { data } of await daemon.frames(`${run.path}/output`)) {
          if (data.type !== "agent_ask_started") continue;
          await daemon.post(`${run.path}/asks/${data.AskID}`, { response: String(++count) });
        }
      },
    ),
  ],
  "asks at once": [
    200,
    states((size) => ({
      "flow/START.sh": `yes '<fork>ASK</fork>' | head -n ${size}; echo '<join>END</join>'`,
      "flow/ASK.sh": `echo '<ask next="END">?</ask>'`,
      "flow/END.sh": END,
    }), async (daemon, run, size) => {
      await run.event("agent_ask_started", size);
      for (const { ask_id } of await run.asks()) {
        await daemon.post(`${run.path}/asks/${ask_id}`, { response: "yes" });
      }
    }),
  ],
  "states": [
    900,
    states((size) => ({
      ...Object.fromEntries(times(size, (at) => [`flow/S${at}.md`, "---\nmodel: a\n---\nWork"])),
      "flow/START.sh": END,
    })),
  ],
  "prints": [
    5000,
    states((size) => ({
      "flow/START.sh": `yes '<print>a</print>' | head -n ${size}; ${END}`,
    })),
  ],
  "MB of output": [
    50,
    states((size) => ({
      "flow/START.sh": `yes 'a <b>line</b>' | head -c ${size}000000; ${END}`,
    })),
  ],
  "bytes of result": [
    1.5 * MiB,
    states((size) => ({
      "flow/START.sh": `yes | head -c ${size} > "$RAY_OUTPUT"; ${END}`,
    })),
  ],
  "MiB uploaded": [
    9,
    states(() => ({
      "flow/START.sh": `echo '<ask next="END" upload_bucket="true">?</ask>'`,
      "flow/END.sh": END,
    }), async (daemon, run, size) => {
      const parts = times(9, (at) => ["file", `${at}.bin`, Buffer.alloc(size * MiB / 9)]);
      const { status, body } = await daemon.post(
        (await run.nextAsk()).path,
        formBytes(parts),
        FORM_HEADERS,
      );
      equal(status, 200, body.error);
    }),
  ],
  "items": [
    500,
    nodes((
      size,
    ) => [{ id: "a", kind: "foreach", over: "input", max_items: size, body: idle("b") }]),
  ],
  "items of a step's list": [200, {
    async work(daemon, size) {
      const ray = new Rayline({ endpoint: daemon.url });
      const flow = workflow({ id: "flow" }).step("list", () => times(size, () => "t".repeat(200)))
        .foreach(
          "each",
          { over: "steps.list.output", maxItems: size },
          (body) => body.step("a", (_ctx, item) => item.length, { input: "${item}" }),
        );
      const worker = new Worker(ray).register(flow);
      await worker.start();
      await ray.runs.startAndWait({ definitionId: "flow" });
      await worker.stop();
    },
  }],
  "branches": [
    200,
    nodes((size) => [{ id: "a", kind: "parallel", branches: times(size, (at) => idle(`b${at}`)) }]),
  ],
  "iterations": [
    200,
    nodes((size) => [{ id: "a", kind: "loop", max_iterations: size, body: idle("b") }]),
  ],
  "iterations of 10 KB": [
    30,
    nodes(
      (size) => [{ id: "a", kind: "loop", max_iterations: size, body: idle("b") }],
      "t".repeat(10_000),
    ),
  ],
  "idle workers": [20, besideIdleWorkers("flow", 0)],
  "idle workers beside 30 backlogs": [20, besideIdleWorkers("other", 30)],
  "steps in a row": [100, nodes((size) => times(size, (at) => idle(`a${at}`)))],
  "runs woken by events": [500, {
    async work(daemon, size) {
      const steps = stepsClient(daemon);
      await steps.define("flow", [waitFor("a", { key: "${input}", timeout_ms: 3_600_000 })]);
      await inParallel(size, 32, (input) => steps.start("flow", { input }));
      await inParallel(size, 32, (key) => steps.publish({ key: String(key) }));
      equal((await steps.get("/runs?status=running")).body.runs.length, 0);
    },
  }],
  "spans of a trace": [5000, {
    async work(daemon, size) {
      for (let first = 1; first < size; first += 1000) {
        await daemon.post("/v1/ingest", { spans: times(1000, (at) => span(1, first + at)) });
      }
      equal((await daemon.get(`/v1/api/traces/${traceId(1)}`)).body.spans.length, size);
    },
  }],
  "code steps": [500, code(count)],
  "items of a code run's map": [
    1500,
    code(async (ctx, size) =>
      (await ctx.map("each", Array(size), (ctx) => ctx.step("a", () => 1))).length
    ),
  ],
  "code waits": [100, code((ctx, size) => count(ctx, size, () => ctx.sleep("rest", { ms: 1 })))],
  "code steps, and a fork at the last": [
    300,
    code(count, (daemon, { run }) => forkAt(daemon, run.runId, "last")),
  ],
  "checkpoints of calls, and a fork at the deepest": [
    50,
    states((size) => ({
      "flow/START.sh": `((RAYMOND_INPUT < ${size})) || { ${END}; exit; }
      echo "<call return='END' input='$((RAYMOND_INPUT + 1))'>START</call>"`,
      "flow/END.sh": END,
    }), async (daemon, run) => {
      await run.ended();
      await forkAt(daemon, run.id, "START");
    }),
  ],
  "turns of a conversation": [3, {
    ...states(() => ({ "flow/START.md": "Go on." })),
    async serve(project, held, size) {
      const model = held.use(startMockModel(() => {
        const tag = model.requests.length < size ? "<goto>START</goto>" : "<result></result>";
        return `${randomBytes(7500).toString("base64")}\n${tag}`;
      }));
      project.write({ ".raymond/config.toml": "[raymond]\ndangerously_skip_permissions = false" });
      const env = await claudeEnv(model, held.use(createFolder()).dir);
      return await project.serve(["--root", "."], { env });
    },
  }],
  "steps that edit a workspace": [
    10,
    inWorkspace((size) => ({ "flow/START.sh": repeat(size, "echo $RAYMOND_INPUT > note") })),
  ],
  "new files in a workspace": [
    200,
    inWorkspace((size) => ({
      "flow/START.sh": `for n in {1..${size}}; do echo $n > $n; done; ${END}`,
    })),
  ],
  "runs held by a shared limit": [
    200,
    manyRuns('steps = 2\nfair_by = "${input.customer}"', completeAll),
  ],
  "runs in a bulk cancel": [
    1000,
    manyRuns(
      "runs = 2",
      (_steps, _size, { runs }) => runs.cancelMany({ definitionId: "flow", dryRun: false }),
    ),
  ],
  "charges, and a read of spend for each ten": [
    200,
    manyRuns('usd = "99999/day"', async (steps, size) => {
      for (let left = size; left > 0; left -= 10) {
        await completeAll(steps, 10, { usage: { model: "gpt-4o", output_tokens: 100_000 } });
        equal((await steps.get("/spend?by=workflow")).body.total_usd, size - left + 10);
      }
    }),
  ],
  "deliveries to a webhook": [100, {
    serve: serveWebhook,
    async work(daemon, size) {
      for (let key = 0; key < size; key++) await deliver(daemon, { key });
      await deliveriesSettled(daemon);
    },
  }],
  "remote steps": [30, onWorker(repeat)],
  "files in a remote task folder": [
    200,
    onWorker((size) =>
      `for n in {1..${size}}; do echo $n > "$RAYMOND_TASK_FOLDER/$n"; done; ${END}`
    ),
  ],
  "remote steps that add to a task folder": [
    15,
    onWorker((size) =>
      repeat(size, 'head -c 9000 /dev/urandom > "$RAYMOND_TASK_FOLDER/f$RAYMOND_INPUT"')
    ),
  ],
};
