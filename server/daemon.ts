import type { Runtime } from "../core/runtime.ts";
import type { Registry } from "../core/states/registry.ts";
import type { LaunchDefaults } from "../core/states/served_launch.ts";
import type { Log } from "./log.ts";
import type { Shutdown } from "./shutdown.ts";
import type { Streams } from "./streams.ts";

/** What the routes work with. */
export interface Daemon {
  runtime: Runtime;
  registry: Registry;
  launchDefaults: LaunchDefaults;
  streams: Streams;
  shutdown: Shutdown;
  log: Log;
}
