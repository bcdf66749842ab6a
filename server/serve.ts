// The daemon's life: take the pool and the port, recover, serve, and stop.

import { dirname, join } from "node:path";
import { abandonActiveRuns } from "../core/maintenance/abandon.ts";
import { type Caps, DEFAULT_CAPS } from "../core/engine/asks/constraints.ts";
import { sleep, systemClock } from "../core/base/clock.ts";
import { Sightings } from "../core/engine/worker_presence.ts";
import { explain } from "../core/base/errors.ts";
import { removeIfThere } from "../core/base/files.ts";
import { addressFileOf, type DaemonPool, storeFilesOf } from "../core/base/pool.ts";
import { lockAsDaemon } from "../core/maintenance/daemon_lock.ts";
import { openRecords, type RecordsOptions } from "../core/maintenance/records.ts";
import { createRuntime, type RuntimeOptions } from "../core/runtime.ts";
import type { Schedule } from "../core/services/schedule.ts";
import { Registry } from "../core/forms/state/registry.ts";
import { type LaunchDefaults, servedStateForm } from "../core/forms/state/served_launch.ts";
import { undoInterruptedUploads } from "../core/engine/asks/uploads.ts";
import { openStore } from "../core/store/store.ts";
import { stepForm } from "../core/forms/step/form.ts";
import type { PriceBook } from "../core/base/prices/price_book.ts";
import { Prices } from "../core/base/prices/prices.ts";
import { openTracing, type TracingOptions } from "../core/traces/tracing.ts";
import { Keyring } from "./http/access/keys.ts";
import { OwnerCheck } from "./http/access/owner.ts";
import type { ApiKey } from "./http/access/scopes.ts";
import { SignInLink } from "./http/access/sign_in_link.ts";
import type { Daemon } from "./daemon.ts";
import { JournalStreams } from "./http/journal_streams.ts";
import { listen, LOOPBACK, urlOf } from "./http/listen.ts";
import { lineFor, type Log } from "./log.ts";
import { type NotifyOptions, startNotifier } from "../core/services/notify/notifier.ts";
import { scan } from "./api/raymond/workflows.ts";
import { redactor } from "../core/services/run_secrets.ts";
import { startScheduler } from "../core/services/scheduler.ts";
import { Shutdown } from "./shutdown.ts";
import { launchStateRun } from "../core/commands/start.ts";
import { Streams } from "./http/streams.ts";
import { watchForMissingWorkers } from "../core/services/worker_watch.ts";

// A write blocks every request while it waits, so another program's lock is not waited out.
const BUSY_TIMEOUT_MS = 250;
const LAST_REPLIES_MS = 1000;
const DEFAULT_REQUEST_TIMEOUT_MS = 30_000;

export interface ServeOptions
  extends Pick<RuntimeOptions, "clock" | "random" | "backends" | "env" | "tuning" | "sandbox"> {
  pool: DaemonPool;
  tracing?: TracingOptions;
  records?: RecordsOptions;
  roots: string[];
  host?: string;
  port: number;
  keys?: ApiKey[];
  /** Whether a daemon with no key lets in every user of the machine, and not only its own. */
  isOpenToAll?: boolean;
  /** If set, start-up logs a link that gives this key to a browser. */
  signInKey?: string;
  allowHosts?: string[];
  allowOrigins?: string[];
  requestTimeoutMs?: number;
  priceBook?: PriceBook;
  uploadCaps?: Caps;
  schedules?: Schedule[];
  notify?: NotifyOptions;
  /** Whether to set the active runs aside instead of recovering them. */
  clean?: boolean;
  /** The workflows to start once the daemon is up. */
  launchIds: string[];
  launchDefaults: LaunchDefaults;
  log: Log;
}

/** Disposing of it kills the steps in flight and frees the pool and the port. */
export interface Serving extends AsyncDisposable {
  daemon: Daemon;
  url: string;
}

export async function serve(options: ServeOptions): Promise<Serving> {
  const { pool, log, launchDefaults } = options;
  await using held = new AsyncDisposableStack();
  const registry = new Registry(options.roots, pool);
  await scan({ registry, log });
  held.use(lockAsDaemon(pool));
  const storeFile = pool.hasRuns ? pool.storeFile : join(pool.poolDir, "unused", "empty.db");
  if (!pool.hasRuns) held.defer(() => removeIfThere(dirname(storeFile)));
  const store = held.use(
    openStore(storeFile, {
      busyTimeoutMs: BUSY_TIMEOUT_MS,
      isSoleWriter: true,
      homeDir: pool.homeDir,
    }),
  );
  const report = (error: unknown) =>
    log({ level: "error", event: "error", message: explain(error) });
  const runtime = createRuntime({
    ...options,
    store,
    report,
    forms: { state: servedStateForm(launchDefaults), step: stepForm },
    guarded: () => ({
      workflows: registry.workflows.map(({ location }) => location),
      secrets: [pool.homeDir, ...storeFilesOf(pool)],
    }),
  });
  const { clock } = runtime.engine;
  const streams = new Streams(clock);
  const shutdown = new Shutdown({ runtime, streams, log });
  const { keys = [], allowHosts = [], allowOrigins = [], host = LOOPBACK } = options;
  const tracing = held.use(openTracing({ engine: runtime.engine, pool }, options.tracing));
  const daemon: Daemon = {
    runtime,
    pool,
    tracing,
    records: held.use(openRecords({ runtime, pool, tracing }, options.records)),
    registry,
    launchDefaults,
    schedules: options.schedules ?? [],
    access: {
      keyring: new Keyring(keys),
      owner: keys.length === 0 && !options.isOpenToAll ? new OwnerCheck() : undefined,
      signInLink: options.signInKey === undefined ? undefined : new SignInLink(options.signInKey),
      allowHosts,
      allowOrigins,
    },
    patience: { clock, requestTimeoutMs: options.requestTimeoutMs ?? DEFAULT_REQUEST_TIMEOUT_MS },
    prices: new Prices(options.priceBook, clock),
    startedMs: clock.nowMs(),
    uploadCaps: options.uploadCaps ?? DEFAULT_CAPS,
    streams,
    sightings: new Sightings(runtime.engine.tuning.leaseTtlMs),
    journalStreams: new JournalStreams(runtime.engine, streams),
    shutdown,
    log,
  };

  const tidied = Promise.withResolvers<void>();
  const server = listen(daemon, host, options.port, tidied.promise);
  const url = urlOf(server.addr);
  held.defer(async () => {
    runtime.engine.topics.publish("shutdown");
    streams.closeAll();
    // A reader that has stopped reading must not keep the daemon.
    await Promise.race([server.shutdown(), sleep(systemClock, LAST_REPLIES_MS)]);
  });
  held.use(runtime);
  const redact = redactor(daemon, keys);
  runtime.engine.observers.add((entry) => {
    const line = lineFor(entry, { url, needsKey: keys.length > 0, store, redact });
    if (line) log(line);
  });
  const notifier = options.notify && held.use(
    startNotifier(
      daemon,
      { ...options.notify, publicUrl: options.notify.publicUrl ?? url },
      redact,
    ),
  );
  held.use(watchForMissingWorkers(daemon, notifier));
  Deno.writeTextFileSync(addressFileOf(pool), url, { mode: 0o600 });
  held.defer(() => removeIfThere(addressFileOf(pool)));
  await tidy(daemon, options.clean ?? false);
  await startScheduler(daemon);
  tidied.resolve();
  log({ level: "info", event: "listening", message: greeting(url, daemon), fields: { url } });
  const link = daemon.access.signInLink?.at(url);
  if (link) {
    const message = "This system does not tell which user is calling, so a key is needed. " +
      `This link signs one browser in: ${link}`;
    log({ level: "info", event: "sign_in_link", message, fields: { url: link } });
  }
  await runtime.start();
  await Promise.all(options.launchIds.map((id) => launchOrLog(daemon, id)));

  const kept = held.move();
  return { daemon, url, [Symbol.asyncDispose]: () => kept.disposeAsync() };
}

/** What must be done before a request or a timer touches any run. */
async function tidy({ runtime, pool, log }: Daemon, clean: boolean): Promise<void> {
  await undoInterruptedUploads(runtime.engine);
  if (!clean) return;
  await runtime.runner.recover();
  const { dir, runIds = [] } = await abandonActiveRuns(runtime.engine, pool) ?? {};
  for (const id of runIds) {
    log({
      level: "info",
      event: "run_abandoned",
      message: `${id} was set aside in ${dir}`,
      fields: { run_id: id },
    });
  }
}

function greeting(url: string, { registry: { roots, workflows }, access }: Daemon): string {
  const found = roots.length === 0
    ? "step workflows only (no --root was given)"
    : `${workflows.length} workflow${workflows.length === 1 ? "" : "s"}`;
  const who = access.owner
    ? "to this user alone (--auth asks for a key)"
    : access.keyring.isOpen
    ? "open to everyone on this machine (--auth asks for a key)"
    : "to those with a key";
  return `Serving ${found} on ${url}, ${who}`;
}

async function launchOrLog(daemon: Daemon, id: string): Promise<void> {
  try {
    await launchStateRun(daemon, id, {});
  } catch (error) {
    const message = `Cannot launch ${id}: ${explain(error)}`;
    daemon.log({ level: "error", event: "launch_failed", message, fields: { workflow_id: id } });
  }
}
