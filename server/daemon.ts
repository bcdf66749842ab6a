import type { Caps } from "../core/asks/constraints.ts";
import type { Sightings } from "../core/console/sightings.ts";
import type { DaemonPool } from "../core/pool.ts";
import type { Records } from "../core/records/records.ts";
import type { Runtime } from "../core/runtime.ts";
import type { Schedule } from "../core/schedule.ts";
import type { Registry } from "../core/states/registry.ts";
import type { LaunchDefaults } from "../core/states/served_launch.ts";
import type { Prices } from "../core/traces/prices.ts";
import type { Tracing } from "../core/traces/tracing.ts";
import type { Access } from "./access/guard.ts";
import type { Patience } from "./body.ts";
import type { JournalStreams } from "./journal_streams.ts";
import type { Log } from "./log.ts";
import type { Shutdown } from "./shutdown.ts";
import type { Streams } from "./streams.ts";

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
