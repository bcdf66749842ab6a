// Does ten times the job take more than ten times the processor time or memory? Each size gets a
// daemon of its own, and what that took to start is not counted. Linux only.

import { equal } from "node:assert/strict";
import { Buffer } from "node:buffer";
import { MiB } from "../../core/limits.ts";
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

const nodes = (nodesOf) => ({
  async work(daemon, size) {
    const steps = stepsClient(daemon);
    await steps.begin(nodesOf(size), times(size, Number));
    for (let leases; (leases = await steps.claim()).length > 0;) {
      await Promise.all(leases.map((lease) => lease.complete(1)));
    }
    equal((await steps.get("/runs?limit=1")).body.runs[0].status, "succeeded");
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
  "branches": [
    200,
    nodes((size) => [{ id: "a", kind: "parallel", branches: times(size, (at) => idle(`b${at}`)) }]),
  ],
  "iterations": [
    200,
    nodes((size) => [{ id: "a", kind: "loop", max_iterations: size, body: idle("b") }]),
  ],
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

export async function growth() {
  const lines = [];
  for (const name of Object.keys(JOBS)) {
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
