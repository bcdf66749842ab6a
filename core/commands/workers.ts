// What `ray worker` asks of the daemon.

import { Buffer } from "node:buffer";
import type { WorkerCallName, WorkerRequest } from "../../protocol/requests/workers.ts";
import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import type { Core } from "../core.ts";
import type { RemoteWorker } from "../engine/workers/remote_worker.ts";
import { longPoll } from "../views/long_poll.ts";
import { checkBlob } from "../worker/blobs.ts";
import { movesToPlaces } from "../worker/places.ts";
import { leaseTimes, withMoves, type WorkerReplies } from "../worker/remote/wire.ts";

const WAIT_MS = 30_000;

interface Call {
  core: Core;
  worker: RemoteWorker;
  /** Aborts when the caller hangs up. */
  signal: AbortSignal;
}

type Handlers = {
  [Name in WorkerCallName]: (
    call: Call,
    request: WorkerRequest<Name>,
  ) => Promise<WorkerReplies[Name]>;
};

/** The caller has checked that its key may serve the worker's queues. */
export async function answerWorker<Name extends WorkerCallName>(
  core: Core,
  name: Name,
  request: WorkerRequest<Name>,
  signal: AbortSignal,
): Promise<WorkerReplies[Name]> {
  const worker = await core.runtime.remote.heardFrom(request.worker);
  return await HANDLERS[name]({ core, worker, signal }, request);
}

const HANDLERS: Handlers = {
  "start": async ({ core, worker }) => ({
    leaseTtlMs: core.runtime.engine.config.leaseTtlMs,
    leftovers: await worker.source.leftovers(),
  }),

  async "wait"({ core, worker, signal }) {
    const listen = (wake: () => void) => core.runtime.engine.topics.listen("local_work", wake);
    const poll = { listen, waitMs: WAIT_MS, signal };
    return {
      hasWork: await longPoll(core, poll, () => worker.source.hasWork() || undefined) ?? false,
    };
  },

  async "poll"({ core, worker, signal }, { version, isDraining, leaseIds, runIds }) {
    worker.isDraining = isDraining;
    const leased = [...worker.leases.values()].map(({ job }) => job.runId);
    worker.runIds = new Set([...runIds, ...leased]);
    const hasStale = leaseIds.some((leaseId) => !worker.leases.has(leaseId));
    const waitMs = hasStale ? 0 : leaseTimes(core.runtime.engine.config.leaseTtlMs).pollMs;
    const listen = (wake: () => void) => {
      worker.listeners.add(wake);
      return () => void worker.listeners.delete(wake);
    };
    await longPoll(core, { listen, waitMs, signal }, () => worker.version !== version || undefined);
    worker.hasHungUp ||= signal.aborted;
    return worker.news(leaseIds);
  },

  "exchange": async ({ worker }, { reports, claim }) => ({
    lease: await worker.exchange(reports, claim),
  }),

  async "progress"({ worker }, { leaseId, progress }) {
    await worker.progress(leaseId, progress);
    return {};
  },

  "missing-blobs": async (call, { leaseId, hashes }) => ({
    hashes: await savedOf(call, leaseId).blobs.missing(hashes),
  }),

  async "read-blobs"(call, { leaseId, hashes }) {
    const bodies = await savedOf(call, leaseId).blobs.read(hashes).catch((error: Error) => {
      throw new RaylineError({ code: "bad_request", message: error.message });
    });
    return { bodies: bodies.map((body) => Buffer.from(body).toString("base64")) };
  },

  async "write-blobs"(call, { leaseId, bodies }) {
    const { blobs } = savedOf(call, leaseId);
    const decoded = new Map(bodies.map(([hash, body]) => [hash, Buffer.from(body, "base64")]));
    // Runs share a blob by its hash, so a false one would reach the others.
    const pace = pacer();
    for (const [hash, body] of decoded) await checkBlob(hash, body).then(pace);
    await blobs.write(decoded);
    return {};
  },

  "task-files"({ core, worker }, { leaseId, owner, revision }) {
    const { runId } = worker.lease(leaseId).job;
    return Promise.resolve(core.runtime.remote.files.changesAfter(runId, owner, revision));
  },

  async "read-conversation"(call, { leaseId, conversationId }) {
    const { paths } = call.worker.lease(leaseId).site;
    const snapshot = await savedOf(call, leaseId).latest(conversationId);
    return { snapshot: snapshot && withMoves(snapshot, movesToPlaces(paths)) };
  },
};

/** The conversations and blobs of the lease's run. Throws unless the worker holds that lease. */
function savedOf({ core, worker }: Call, leaseId: string) {
  worker.lease(leaseId);
  return worker.source.conversations(leaseId, core.runtime.remote.signal);
}
