import { join } from "node:path";
import { type Clock, systemClock } from "./base/clock.ts";
import { type Random, sha256, systemRandom } from "./base/ids.ts";
import { type Pool, worktreesDirOf } from "./base/pool.ts";
import type { PriceBook } from "./base/prices/price_book.ts";
import { Prices } from "./base/prices/prices.ts";
import { withDefaults } from "./base/validation.ts";
import {
  createEngine,
  DEFAULT_ENGINE_CONFIG,
  type Engine,
  type EngineConfig,
} from "./engine/engine.ts";
import { LiveOutput } from "./engine/live_output.ts";
import { startTimerLoop } from "./engine/timers.ts";
import { engineWorkSource } from "./engine/work_source.ts";
import { RemoteWorkers } from "./engine/workers/remote_workers.ts";
import { RunFiles } from "./engine/workers/run_files.ts";
import { createCodeForm } from "./forms/code/form.ts";
import { createStateForm, type StateFormOptions } from "./forms/state/form.ts";
import { importConversations } from "./forms/state/import_conversations.ts";
import { WorktreeCloser } from "./forms/state/worktree_closer.ts";
import { stepForm } from "./forms/step/form.ts";
import type { Store } from "./store/store.ts";
import type { Backend } from "./worker/agents/backend.ts";
import { createBackends } from "./worker/agents/registry.ts";
import { inheritedEnvironment } from "./worker/environment.ts";
import type { WorkerDeps } from "./worker/job.ts";
import type { Supervisor } from "./worker/processes/process.ts";
import { createSupervisor } from "./worker/processes/supervisor.ts";
import { Worker } from "./worker/worker.ts";
import { mendAfterPowerCut } from "./worker/workspace/power_cut.ts";

export interface RuntimeOptions
  extends Pick<StateFormOptions, "sandbox" | "confinesEveryRun" | "served"> {
  pool: Pool;
  store: Store;
  /** Where several processes share the pool, the one run that this process executes. */
  onlyRunId?: string;
  report(error: unknown): void;
  guarded?: WorkerDeps["guarded"];
  engineConfig?: Partial<EngineConfig>;
  clock?: Clock;
  random?: Random;
  backends?: Record<string, Backend>;
  env?: Record<string, string>;
  priceBook?: PriceBook;
}

/** The engine with its forms, its timer loop and its own worker. */
export interface Runtime extends AsyncDisposable {
  engine: Engine;
  pool: Pool;
  worker: Worker;
  /** Of that worker's processes. */
  supervisor: Supervisor;
  /** Each `ray worker` that serves this daemon. */
  remote: RemoteWorkers;
  worktrees: WorktreeCloser;
  liveOutput: LiveOutput;
  /** What steps inherit. */
  env: Record<string, string>;
  /** Recovers what an earlier process left, then fires timers and executes steps. */
  start(): Promise<void>;
  /** Resolves with the error after which this process must stop. */
  failure: Promise<unknown>;
}

export function createRuntime(options: RuntimeOptions): Runtime {
  const { pool, store, onlyRunId, report, clock = systemClock, random = systemRandom } = options;
  const prices = new Prices(options.priceBook, clock);
  // Only the daemon, which executes every run of its pool, writes traces.
  const isTraced = onlyRunId === undefined;
  const source = { ...pool, limits: options.served && (options.engineConfig?.limits ?? []) };
  const env = inheritedEnvironment(options.env ?? Deno.env.toObject());
  const engine: Engine = createEngine({
    store,
    clock,
    random,
    forms: {
      state: createStateForm({ ...options, source, pool, env, clock, random, isTraced }),
      step: stepForm,
      code: createCodeForm({ prices, forms: () => engine.forms }),
    },
    prices,
    config: withDefaults(DEFAULT_ENGINE_CONFIG, options.engineConfig),
    onlyRunId,
    report,
  });
  const backends = options.backends ??
    createBackends(({ create }) => create(clock, prices));
  const scratchDir = join(
    pool.poolDir,
    "scratch",
    onlyRunId === undefined ? "" : fileNameOf(onlyRunId),
  );
  const liveOutput = new LiveOutput();
  const guarded = options.guarded ?? (() => ({ workflows: [], secrets: [pool.poolDir] }));
  const files = new RunFiles(engine, () => guarded().secrets);
  const remote = new RemoteWorkers({ engine, liveOutput, files });
  const supervisor = createSupervisor({ clock, env });
  const worker = new Worker({
    source: engineWorkSource(engine, liveOutput, files),
    supervisor,
    backends,
    clock,
    env,
    scratchDir,
    checkNotMoved: store.paths.checkNotMoved,
    guarded,
    report,
  });
  const worktrees = new WorktreeCloser(engine, env, async (runId) => {
    await Promise.all([worker.stepsEnded(runId), remote.stepsEnded(runId)]);
  });
  let timerLoop: AsyncDisposable | undefined;
  return {
    engine,
    pool,
    worker,
    supervisor,
    remote,
    worktrees,
    liveOutput,
    env,
    failure: Promise.race([store.lost, worker.broken]),
    async start() {
      timerLoop = startTimerLoop(engine);
      if (onlyRunId === undefined) remote.start();
      await worker.recover();
      await mendAfterPowerCut(worktreesDirOf(pool), env, report);
      await importConversations(store, env, report);
      worker.start();
      worktrees.start();
    },
    async [Symbol.asyncDispose]() {
      await timerLoop?.[Symbol.asyncDispose]();
      await worker.stop();
      // In this order, so that no worktree is closed while a worker's step may still change it.
      const closing = worktrees.stop();
      remote[Symbol.dispose]();
      await closing;
    },
  };
}

/** Two run ids may differ only in case, which some file systems ignore. */
export function fileNameOf(runId: string): string {
  return sha256(runId).slice(0, 32);
}
