// Everything of the daemon that is not HTTP: take the pool, recover, run, and stop.

import { dirname, join } from "node:path";
import { ownerOf } from "./base/actor.ts";
import { explain } from "./base/errors.ts";
import { removeIfThere } from "./base/files.ts";
import type { Log } from "./base/log.ts";
import { addressFileOf, type DaemonPool, storeFilesOf } from "./base/pool.ts";
import type { PriceBook } from "./base/prices/price_book.ts";
import type { Prices } from "./base/prices/prices.ts";
import { DEFAULT_PROJECT } from "./base/projects.ts";
import type { Schedule } from "./base/schedule.ts";
import { unmatchedWorkflows } from "./base/shared_limits.ts";
import { withDefaults } from "./base/validation.ts";
import type { Webhook } from "./base/webhooks/webhook.ts";
import { dropInterruptedDeliveries, type Refusals } from "./commands/deliveries.ts";
import { startRun } from "./commands/start.ts";
import { upgradeTraces } from "./commands/upgrade.ts";
import { scanWorkflows } from "./commands/workflows.ts";
import { type Caps, DEFAULT_CAPS } from "./engine/asks/constraints.ts";
import { undoInterruptedUploads } from "./engine/asks/uploads.ts";
import { applyLimits } from "./engine/limits/changes.ts";
import { WorkerPresence } from "./engine/worker_presence.ts";
import { namesState } from "./forms/state/job.ts";
import type { LaunchDefaults } from "./forms/state/launch.ts";
import { Registry } from "./forms/state/registry.ts";
import { loadScope } from "./forms/state/scopes/load.ts";
import { abandonActiveRuns } from "./maintenance/abandoned.ts";
import { lockAsDaemon } from "./maintenance/daemon_lock.ts";
import {
  type Maintenance,
  type MaintenanceOptions,
  startMaintenance,
} from "./maintenance/maintenance.ts";
import { listOf } from "./maintenance/removal.ts";
import { createRuntime, type Runtime, type RuntimeOptions } from "./runtime.ts";
import { startDispatcher } from "./services/dispatcher.ts";
import { beginLeading, type Lead } from "./services/leadership.ts";
import { type NotifyOptions, startNotifier } from "./services/notifications.ts";
import { lineFor } from "./services/run_log.ts";
import { redactor } from "./services/run_secrets.ts";
import { startScheduler } from "./services/scheduler.ts";
import { watchForMissingWorkers } from "./services/worker_watch.ts";
import { Shutdown } from "./shutdown.ts";
import { openStore, type Store } from "./store/store.ts";
import { openTracing, type Tracing, type TracingOptions } from "./traces/tracing.ts";
import { createFollowers, type JournalFollowers } from "./views/journal.ts";

// A write blocks every request while it waits, so give up soon on another program's lock.
const BUSY_TIMEOUT_MS = 250;

export interface CoreOptions extends
  Pick<
    RuntimeOptions,
    "clock" | "random" | "backends" | "env" | "engineConfig" | "sandbox" | "confinesEveryRun"
  > {
  pool: DaemonPool;
  /** Set for one of a database's daemons, which has opened the run store. It is closed here. */
  lead?: Lead;
  tracing?: TracingOptions;
  maintenance?: MaintenanceOptions;
  roots: string[];
  /** The API keys, which are kept out of log lines and notifications. */
  keys?: { key: string }[];
  /** Names the keys as they are now, for the daemons of one database to compare. */
  keyIds?(): string | undefined;
  priceBook?: PriceBook;
  uploadCaps?: Partial<Caps>;
  schedules?: Schedule[];
  webhooks?: Webhook[];
  notify?: NotifyOptions;
  /** Whether to abandon the active runs instead of recovering them. */
  clean?: boolean;
  /** The workflows to start once the daemon is up. */
  launchIds: string[];
  launchDefaults: LaunchDefaults;
  /** The longest that a long poll waits, whatever its caller asks for. */
  maxPollMs: number;
  log: Log;
}

type Shared =
  | "pool"
  | "schedules"
  | "webhooks"
  | "maxPollMs"
  | "clock"
  | "log";

/** The first argument of commands and views. The server never uses its store or its runtime. */
export interface Core extends Required<Pick<CoreOptions, Shared>> {
  runtime: Runtime;
  store: Store;
  tracing: Tracing;
  maintenance: Maintenance;
  registry: Registry;
  prices: Prices;
  uploadCaps: Caps;
  startedMs: number;
  presence: WorkerPresence;
  followers: JournalFollowers;
  /** By the name of the webhook. */
  refusals: Map<string, Refusals>;
  shutdown: Shutdown;
  /** For text of a run's that is shown to someone with no key. */
  redact(runId: string, text: string): string;
  /** Logs a failure that has no caller to go to. */
  report(error: unknown): void;
}

/** The server, as far as start-up needs to know it. It is closed before the stores are. */
export interface Listener extends AsyncDisposable {
  url: string;
  /** Lets requests in. Until then they wait. */
  open(): void;
}

/** Disposing of the result kills the steps in flight, closes the listener and frees the pool. */
export async function startCore(
  options: CoreOptions,
  listen: (core: Core) => Listener,
): Promise<AsyncDisposable & { core: Core; url: string; failure: Promise<unknown> }> {
  const { pool, lead, log, launchDefaults, keys = [] } = options;
  await using held = new AsyncDisposableStack();
  held.use(lead);
  const registry = new Registry(options.roots, pool);
  await scanWorkflows({ registry, log });
  held.use(lockAsDaemon(pool));
  const storeFile = pool.hasRuns ? pool.storeFile : join(pool.poolDir, "unused", "empty.db");
  if (!pool.hasRuns) held.defer(() => removeIfThere(dirname(storeFile)));
  const store = lead ?? held.use(
    openStore(pool.hasRuns && pool.database || storeFile, {
      busyTimeoutMs: BUSY_TIMEOUT_MS,
      isSoleWriter: true,
      homeDir: pool.homeDir,
    }),
  );
  upgradeTraces(pool);
  const report = (error: unknown) =>
    log({ level: "error", event: "error", message: explain(error) });
  const runtime = createRuntime({
    ...options,
    store,
    report,
    served: { registry, defaults: launchDefaults },
    guarded: () => ({
      workflows: registry.workflows.map(({ location }) => location),
      secrets: [pool.poolDir, pool.homeDir, ...storeFilesOf(pool)],
    }),
  });
  const { clock, prices } = runtime.engine;
  const tracing = held.use(openTracing({ engine: runtime.engine, pool, prices }, options.tracing));
  const webhooks = options.webhooks ?? [];
  const redact = redactor({ runtime, webhooks }, keys);
  const core: Core = {
    runtime,
    store,
    pool,
    tracing,
    maintenance: held.use(startMaintenance({ runtime, pool, tracing }, options.maintenance)),
    registry,
    schedules: options.schedules ?? [],
    webhooks,
    refusals: new Map(),
    prices,
    startedMs: clock.nowMs(),
    uploadCaps: withDefaults(DEFAULT_CAPS, options.uploadCaps),
    presence: new WorkerPresence(runtime.engine.config.leaseTtlMs),
    followers: createFollowers(),
    maxPollMs: options.maxPollMs,
    shutdown: new Shutdown({ runtime, log }),
    clock,
    log,
    redact,
    report,
  };

  const listener = held.use(listen(core));
  const { url } = listener;
  held.defer(() => runtime.engine.topics.publish("shutdown"));
  held.use(runtime);
  const leading = lead && held.use(await beginLeading(runtime, options));
  runtime.engine.afterCommit.add((entry) => {
    const line = lineFor(entry, { url, needsKey: keys.length > 0, store, redact });
    if (line) log(line);
  });
  const notifier = options.notify && held.use(
    startNotifier(
      core,
      { ...options.notify, publicUrl: options.notify.publicUrl ?? url },
      redact,
    ),
  );
  held.use(watchForMissingWorkers(core, notifier));
  Deno.writeTextFileSync(addressFileOf(pool), url, { mode: 0o600 });
  held.defer(() => removeIfThere(addressFileOf(pool)));
  await warnOfUnknownExceptions(core, options.sandbox?.except);
  warnOfUnmatchedLimits(core);
  const limits = held.use(await applyLimits(runtime.engine));
  await cleanUp(core, options.clean ?? false);
  await startScheduler(core);
  listener.open();
  await runtime.start();
  held.use(startDispatcher(core));
  await Promise.all(options.launchIds.map((id) => launchOrLog(core, id)));

  const kept = held.move();
  const failure = Promise.race([
    runtime.failure,
    limits.failure,
    ...leading ? [leading.lapsed] : [],
  ]);
  return { core, url, failure, [Symbol.asyncDispose]: () => kept.disposeAsync() };
}

/** Throws what a start-up would for its roots, which a standby should not learn only at a takeover. */
export async function checkWorkflows(
  { roots, pool, log }: Pick<CoreOptions, "roots" | "pool" | "log">,
): Promise<void> {
  await scanWorkflows({ registry: new Registry(roots, pool), log });
}

/** What must be done before a request or a timer touches any run. */
async function cleanUp({ runtime, pool, log }: Core, clean: boolean): Promise<void> {
  await undoInterruptedUploads(runtime.engine);
  dropInterruptedDeliveries(runtime.engine);
  if (!clean) return;
  await runtime.worker.recover();
  const { dir, runs = [] } = await abandonActiveRuns(runtime.engine, pool) ?? {};
  for (const { id, owesCleanup, left } of runs) {
    const note = owesCleanup ? ". Its clean-up was not run, so release what it holds by hand" : "";
    const files = left.length > 0 ? `. Left on disk: ${listOf(left)}` : "";
    log({
      level: note || files ? "warn" : "info",
      event: "run_abandoned",
      message: `${id} was set aside in ${dir}${note}${files}`,
      fields: { run_id: id },
    });
  }
}

/** A misspelt entry leaves its state confined, which would show only once a run came to it. */
async function warnOfUnknownExceptions({ registry, pool, log }: Core, except: string[] = []) {
  for (const entry of except) {
    const id = entry.slice(0, entry.lastIndexOf("/"));
    const scope = registry.has(id)
      ? await loadScope(registry.get(id).location, pool).catch(() => undefined)
      : undefined;
    if (Object.keys(scope?.states ?? {}).some((file) => namesState(entry, id, file))) continue;
    const message = `sandbox_except has "${entry}", which is no state of a workflow that is served`;
    log({ level: "warn", event: "config", message });
  }
}

/** Only a warning, since a worker may yet register the workflow. */
function warnOfUnmatchedLimits({ registry, runtime, store, log }: Core): void {
  const known = [...registry.workflows, ...registry.problems, ...store.definitions.ids.all()];
  const ids = known.map(({ id }) => id);
  for (const { cause, fix } of unmatchedWorkflows(runtime.engine.config.limits, ids)) {
    log({ level: "warn", event: "config", message: `${cause}. ${fix}` });
  }
}

async function launchOrLog(core: Core, id: string): Promise<void> {
  try {
    const by = ownerOf(core.runtime.env);
    await startRun(core, { by, project: DEFAULT_PROJECT, definitionId: id, form: "state" });
  } catch (error) {
    const message = `Cannot launch ${id}: ${explain(error)}`;
    core.log({ level: "error", event: "launch_failed", message, fields: { workflow_id: id } });
  }
}
