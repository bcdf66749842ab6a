// How the command line and the web page word a worker.

import type { WorkerSummary } from "./replies/workers.ts";

export function describeWork({ queues, workflows, status }: WorkerSummary): string {
  if (queues) return `${queues.length === 1 ? "queue" : "queues"} ${queues.join(", ")}`;
  return workflows?.join(", ") ?? (status === "silent" ? "" : "any step or code workflow");
}

export function describeLoad({ running, concurrency }: WorkerSummary): string {
  return concurrency === undefined ? String(running) : `${running} of ${concurrency}`;
}

export const NO_WORKERS = "The daemon runs state workflows itself, unless they name a queue. " +
  "To serve one, run this on another machine";
