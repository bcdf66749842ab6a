// Does ten times the job take more than ten times the processor time or memory? Each size gets a
// daemon of its own, and what that took to start is not counted. Linux only.

import { equal } from "node:assert/strict";
import { Buffer } from "node:buffer";
import { MiB } from "../../core/base/limits.ts";
import { Rayline, Worker, workflow } from "../../sdk/mod.ts";
import { cpuMs, inParallel, memoryMb } from "../bench/measure.ts";
import { FORM_HEADERS, formBytes } from "../support/forms.ts";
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
    equal((await steps.get("/runs?limit=1")).body.runs[0].status, "succeeded");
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

/** By name: the usual size, and the job. */
const JOBS = {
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
};

async function measure({ files, work }, size) {
  await using project = createProject(files?.(size));
  const daemon = await project.serve(["--root", "."]);
  const { pid } = daemon.process;
  const [idleMs, idleMb] = [cpuMs(pid), memoryMb(pid)];
  await work(daemon, size);
  return { ms: cpuMs(pid) - idleMs, mb: memoryMb(pid, "VmHWM") - idleMb };
}

/** `JOBS=items,forks` measures only the jobs whose names hold one of those words. */
export async function growth() {
  const words = Deno.env.get("JOBS")?.split(",") ?? [""];
  const lines = [];
  for (const name of Object.keys(JOBS)) {
    if (!words.some((word) => name.includes(word))) continue;
    const [size, job] = JOBS[name];
    const [usual, large] = [await measure(job, size), await measure(job, 10 * size)];
    const compare = (unit) =>
      `${usual[unit].toFixed(0)} to ${large[unit].toFixed(0)} (${
        (large[unit] / usual[unit]).toFixed(1)
      }x)`;
    lines.push(
      `${size} ${name}, then ten times that: ms of CPU ${compare("ms")}, MB ${compare("mb")}`,
    );
  }
  return lines.join("\n");
}
