import { join } from "node:path";
import { type Clock, systemClock } from "./base/clock.ts";
import { LiveOutput } from "./engine/live_output.ts";
import { createEngine, DEFAULT_TUNING, type Engine, type Tuning } from "./engine/engine.ts";
import type { Forms } from "./engine/form.ts";
import { startTimerLoop } from "./engine/timer_loop.ts";
import type { Backend } from "./worker/agents/backend.ts";
import { createBackends } from "./worker/agents/registry.ts";
import { createSupervisor } from "./worker/processes/supervisor.ts";
import { type Random, sha256, systemRandom } from "./base/ids.ts";
import type { Pool } from "./base/pool.ts";
import { importConversations } from "./forms/state/conversations/import.ts";
import { stateForm } from "./forms/state/form.ts";
import type { Surroundings } from "./forms/state/runner/execute.ts";
import { Runner } from "./forms/state/runner/runner.ts";
import { inheritedEnvironment } from "./forms/state/runner/variables.ts";
import type { Store } from "./store/store.ts";
import type { PriceBook } from "./base/prices/price_book.ts";
import { Prices } from "./base/prices/prices.ts";

export interface RuntimeOptions extends Pick<Surroundings, "sandbox" | "guarded"> {
  pool: Pool;
  store: Store;
  /** Where several processes share the pool, the one run that this process executes. */
  onlyRunId?: string;
  report(error: unknown): void;
  /** Beside state workflows, which every process runs. */
  forms?: Forms;
  tuning?: Partial<Tuning>;
  clock?: Clock;
  random?: Random;
  backends?: Record<string, Backend>;
  env?: Record<string, string>;
  priceBook?: PriceBook;
}

/** The engine with its forms, its timer loop and its local executor. */
export interface Runtime extends AsyncDisposable {
  engine: Engine;
  pool: Pool;
  runner: Runner;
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
  const engine = createEngine({
    store,
    clock,
    random,
    forms: { state: stateForm, ...options.forms },
    tuning: { ...DEFAULT_TUNING, ...options.tuning },
    onlyRunId,
    report,
  });
  const env = inheritedEnvironment(options.env ?? Deno.env.toObject());
  const backends = options.backends ??
    createBackends(({ create }) => create(clock, new Prices(options.priceBook, clock)));
  const scratchDir = join(
    pool.poolDir,
    "scratch",
    onlyRunId === undefined ? "" : fileNameOf(onlyRunId),
  );
  const liveOutput = new LiveOutput();
  const supervisor = createSupervisor({ clock, env });
  const runner = new Runner({
    engine,
    pool,
    reserve: supervisor.reserve,
    backends,
    env,
    scratchDir,
    liveOutput,
    sandbox: options.sandbox,
    guarded: options.guarded,
  }, supervisor);
  let timerLoop: AsyncDisposable | undefined;
  return {
    engine,
    pool,
    runner,
    liveOutput,
    env,
    failure: Promise.race([store.lost, runner.broken]),
    async start() {
      timerLoop = startTimerLoop(engine);
      await runner.recover();
      await importConversations(store, env, report);
      runner.start();
    },
    async [Symbol.asyncDispose]() {
      await timerLoop?.[Symbol.asyncDispose]();
      await runner.stop();
    },
  };
}

/** Two run ids may differ only in case, which some file systems ignore. */
export function fileNameOf(runId: string): string {
  return sha256(runId).slice(0, 32);
}
