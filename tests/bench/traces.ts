import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createProject } from "../support/ray.ts";
import { cpuMs, median, memoryMb, timeMs } from "./measure.ts";
import { throughputOf } from "./steps.ts";

const BATCH_SPANS = 1000;
const TRACE_SPANS = 10;

/** Traces of a root, three model calls and six tool calls, numbered from `firstTrace`. */
export function batchOf(firstTrace, count = BATCH_SPANS) {
  const spans = [];
  for (let trace = firstTrace; spans.length < count; trace++) {
    const traceId = randomBytes(16).toString("hex");
    const ids = Array.from({ length: TRACE_SPANS }, () => randomBytes(8).toString("hex"));
    const at = (offsetMs) => new Date(Date.UTC(2026, 0) + trace * 1000 + offsetMs).toISOString();
    const isRefund = trace % 100 === 0;
    spans.push(...ids.map((id, index) => ({
      trace_id: traceId,
      span_id: id,
      parent_span_id: index === 0 ? undefined : ids[0],
      name: `step ${index}`,
      kind: index === 0 ? "agent_run" : "tool_call",
      status: "ok",
      start_time: at(index),
      end_time: at(500),
      input: { question: `Where is the parcel of order${trace}a?`, email: "someone@example.com" },
      output: isRefund && index === 0 ? "It is lost, so a refund is due" : "It is on its way",
      correlation: { user_id: `user${trace % 5000}` },
      ...index % 3 === 1 && {
        kind: "model_generation",
        model: "gpt-4o",
        usage: { input_tokens: 900, output_tokens: 60 },
      },
    })));
  }
  return JSON.stringify({ spans });
}

/** Gives the time that the daemon took, one batch after another. */
async function fill(daemon, spans) {
  let totalMs = 0;
  for (let stored = 0; stored < spans; stored += BATCH_SPANS) {
    const batch = batchOf(stored / TRACE_SPANS);
    totalMs += await timeMs(async () =>
      equal((await daemon.post("/v1/ingest", batch)).body.accepted, BATCH_SPANS)
    );
  }
  return totalMs;
}

export async function tracingCost() {
  const [on, off] = [[], []];
  for (let round = 0; round < 3; round++) {
    off.push((await throughputOf(["--sample", "0"])).stepsPerSecond);
    on.push((await throughputOf()).stepsPerSecond);
  }
  return `With tracing: ${median(on).toFixed(0)} steps/s, ` +
    `${(100 * median(on) / median(off)).toFixed(0)}% of the ${
      median(off).toFixed(0)
    } at --sample 0`;
}

export async function ingest() {
  await using project = createProject();
  const daemon = await project.serve();
  const spansPerSecond = 100_000 / await fill(daemon, 100_000) * 1000;
  return `Ingest of 100,000 spans in batches of 1,000: ${spansPerSecond.toFixed(0)} spans/s, ` +
    `${(cpuMs(daemon.process.pid) / 100).toFixed(0)} µs of CPU each, ` +
    `${memoryMb(daemon.process.pid, "VmHWM").toFixed(0)} MB at most`;
}

const READS = {
  "the first page": ["", 50],
  "a word in every trace": ["parcel", 50],
  "a word in 1% of them": ["refund", 50],
  "a word in one": ["order77a", 1],
  "two words": ["parcel+refund", 50],
};

export async function traceReads() {
  await using smallProject = createProject();
  await using largeProject = createProject();
  const [small, large] = [await smallProject.serve(), await largeProject.serve()];
  await fill(small, 100_000);
  const spansPerSecond = 1_000_000 / await fill(large, 1_000_000) * 1000;
  const figures = [];
  for (const [name, [words, count]] of Object.entries(READS)) {
    const readMs = (daemon) =>
      timeMs(async () =>
        equal((await daemon.get(`/v1/api/traces?q=${words}`)).body.traces.length, count)
      );
    // In turns, so that the machine's other work weighs on both alike.
    const pairs = [];
    for (let round = 0; round < 101; round++) {
      pairs.push([await readMs(small), await readMs(large)]);
    }
    const [smallMs, largeMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
    figures.push(`${name} ${largeMs.toFixed(1)} ms (${(largeMs / smallMs).toFixed(1)}x)`);
  }
  return `The trace list at 1,000,000 spans (stored at ${spansPerSecond.toFixed(0)} a second), ` +
    `against 100,000: ${figures.join(", ")}`;
}
