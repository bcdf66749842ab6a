// `ray worker`: the daemon's own worker, with its source on another machine.

import { join } from "node:path";
import { systemClock } from "../../base/clock.ts";
import { explain, RaylineError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { worktreesDirOf } from "../../base/pool.ts";
import { Prices } from "../../base/prices/prices.ts";
import type { Backend } from "../agents/backend.ts";
import { createBackends } from "../agents/registry.ts";
import { inheritedEnvironment } from "../environment.ts";
import { machineId } from "../machine_id.ts";
import { createSupervisor } from "../processes/supervisor.ts";
import { Worker } from "../worker.ts";
import { mendAfterPowerCut } from "../workspace/power_cut.ts";
import { RunFolders, type WorkerFolders } from "./run_folders.ts";
import { type RemoteSourceOptions, RemoteWorkSource } from "./source.ts";

export interface RemoteWorkerOptions
  extends WorkerFolders, Pick<RemoteSourceOptions, "urls" | "key" | "confinementOf"> {
  queues: string[];
  concurrency: number;
  env: Record<string, string>;
  log: Log;
  backends?: Record<string, Backend>;
}

export interface RemoteWorker extends AsyncDisposable {
  id: string;
  /** Takes jobs until it has been drained or stopped. Rejects if it cannot go on. */
  serve(): Promise<void>;
  /** Takes no more jobs, and lets those in flight finish. */
  drain(): void;
  /** Kills the steps in flight. They are queued again. */
  stop(): void;
}

export async function createRemoteWorker(options: RemoteWorkerOptions): Promise<RemoteWorker> {
  const { urls, queues, concurrency, homeDir, log } = options;
  const clock = systemClock;
  const dir = join(homeDir, "worker");
  await using held = new AsyncDisposableStack();
  held.use(lockFolder(dir));
  const id = await machineId(dir, options.env);
  const env = inheritedEnvironment(options.env);
  const report = (error: unknown) =>
    log({ level: "error", event: "error", message: explain(error) });
  // Before the daemon is called, since it may be down.
  await mendAfterPowerCut(worktreesDirOf(options), env, report);
  const folders = new RunFolders(options, env);
  const shared = {
    clock,
    report,
    supervisor: createSupervisor({ clock, env }),
    scratchDir: join(dir, "scratch"),
  };
  const identity = { id, queues, concurrency };
  const source = new RemoteWorkSource({ ...options, ...shared, folders, worker: identity });
  const prices = new Prices();
  const worker = new Worker({
    ...shared,
    source,
    env,
    concurrency,
    backends: options.backends ?? createBackends(({ create }) => create(clock, prices)),
    // All that it keeps is a copy, which it makes again.
    checkNotMoved() {},
    guarded: () => ({ workflows: [], secrets: [homeDir] }),
  });

  const ended = Promise.withResolvers<void>();
  let isServing = false;
  function stop(): Promise<void> {
    source.stopRetrying();
    return worker.stop().catch(report).then(ended.resolve);
  }
  held.defer(async () => {
    await stop();
    source.close();
    await folders.settled();
  });
  async function serve(): Promise<void> {
    await worker.recover();
    isServing = true;
    worker.start();
    const message = `Worker ${id} serves ${queues.join(", ")} for ${urls.join(" or ")}, ` +
      `${concurrency} at a time`;
    log({ level: "info", event: "worker_started", message, fields: { worker_id: id } });
    await Promise.race([source.keepLeases(), worker.broken.then((error) => Promise.reject(error))]);
  }
  const kept = held.move();
  return {
    id,
    serve: () => Promise.race([ended.promise, serve()]),
    drain: () => void (isServing ? worker.drain().then(ended.resolve) : stop()),
    stop: () => void stop(),
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}

function lockFolder(dir: string): Disposable {
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  const lock = Deno.openSync(join(dir, "lock"), { create: true, write: true });
  if (lock.tryLockSync(true)) return lock;
  lock.close();
  throw new RaylineError({
    code: "conflict",
    message: `Another worker uses ${dir}`,
    hint: "Give that one more queues or concurrency, or start this one in another clone",
  });
}
