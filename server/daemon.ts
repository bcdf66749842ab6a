import type { Caps } from "../core/engine/asks/constraints.ts";
import type { Sightings } from "../core/engine/worker_presence.ts";
import type { DaemonPool } from "../core/base/pool.ts";
import type { Records } from "../core/maintenance/records.ts";
import type { Runtime } from "../core/runtime.ts";
import type { Schedule } from "../core/services/schedule.ts";
import type { Registry } from "../core/forms/state/registry.ts";
import type { LaunchDefaults } from "../core/forms/state/served_launch.ts";
import type { Prices } from "../core/base/prices/prices.ts";
import type { Tracing } from "../core/traces/tracing.ts";
import type { Access } from "./http/access/guard.ts";
import type { Patience } from "./http/body.ts";
import type { JournalStreams } from "./http/journal_streams.ts";
import type { Log } from "./log.ts";
import type { Shutdown } from "./shutdown.ts";
import type { Streams } from "./http/streams.ts";

/** What the routes work with. */
export interface Daemon {
  runtime: Runtime;
  pool: DaemonPool;
  tracing: Tracing;
  records: Records;
  registry: Registry;
  launchDefaults: LaunchDefaults;
  schedules: Schedule[];
  access: Access;
  patience: Patience;
  prices: Prices;
  startedMs: number;
  uploadCaps: Caps;
  sightings: Sightings;
  streams: Streams;
  journalStreams: JournalStreams;
  shutdown: Shutdown;
  log: Log;
}
