// The workers of every form, and the work that has none.

import type { WorkerList, WorkerSummary } from "../../protocol/replies/workers.ts";
import { rfc3339 } from "../base/clock.ts";
import { DEFAULT_PROJECT } from "../base/projects.ts";
import type { Core } from "../core.ts";
import { noWorkerCause, noWorkerFix, noWorkerOfQueue } from "../engine/no_worker.ts";
import { readyNodes, readyQueues } from "../engine/queue.ts";

export function listWorkers(core: Core, project: string): Promise<WorkerList> {
  return Promise.try(() => {
    // State workflows run in that project alone.
    const lists = [...project === DEFAULT_PROJECT ? [ofQueues(core)] : [], ofUser(core, project)];
    return {
      workers: lists.flatMap(({ workers }) => workers.sort(byId)),
      unserved: lists.flatMap(({ unserved }) => unserved),
    };
  });
}

function ofQueues({ runtime: { remote } }: Core): WorkerList {
  return {
    workers: remote.all().map((worker) => ({
      worker_id: worker.id,
      status: worker.status,
      queues: worker.queues,
      running: worker.leases.size,
      concurrency: worker.identity?.concurrency,
      last_seen_at: worker.identity && rfc3339(worker.lastSeenMs),
    })),
    unserved: remote.unservedQueues()
      .map(({ runId, queue }) => ({ run_id: runId, message: noWorkerOfQueue(queue) })),
  };
}

function ofUser({ store, clock, presence, runtime }: Core, project: string): WorkerList {
  const nowMs = clock.nowMs();
  const untilMs = nowMs + runtime.engine.config.leaseTtlMs;
  const workers = new Map<string, WorkerSummary>();
  for (const { workerId, workflows, lastMs } of presence.list(project, nowMs)) {
    const seen = { worker_id: workerId, workflows, last_seen_at: rfc3339(lastMs) };
    workers.set(workerId, { ...seen, status: "serving", running: 0 });
  }
  for (const { workerId, running } of store.queue.leasesByWorker.all({ project, untilMs })) {
    const seen = workers.get(workerId);
    workers.set(workerId, { worker_id: workerId, status: "silent", ...seen, running });
  }
  const unserved = readyQueues(store).filter((queue) => queue.project === project).flatMap((
    queue,
  ) =>
    readyNodes(store, queue).filter(({ nodeId }) => !presence.hasWorker(queue, nodeId, nowMs))
      .take(1).map(({ runId, stepKey }) => ({
        run_id: runId,
        message: `${noWorkerCause(queue, stepKey)}. ${noWorkerFix(store, queue)}`,
      }))
  );
  return { workers: [...workers.values()], unserved: unserved.toArray() };
}

function byId(a: WorkerSummary, b: WorkerSummary): number {
  return a.worker_id < b.worker_id ? -1 : 1;
}
