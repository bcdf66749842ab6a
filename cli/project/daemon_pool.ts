import { dirname, format, join, parse } from "node:path";
import { type DaemonPool, poolAt } from "../../core/base/pool.ts";
import { type FlagValues, textFlag } from "../flags.ts";
import type { Config } from "./config.ts";
import { pathOf, type Project } from "./project.ts";

/** For every command that works on the daemon's stores. */
export const DATA_FLAGS = {
  "workdir": textFlag("DIR", "where runs work, and where the search for .raymond starts"),
  "data": textFlag("FILE", "the trace store (default: .raymond/serve-state/ray.db)"),
  "runs-data": textFlag(
    "FILE",
    "the run store, or off (default: --data with .runs before its extension)",
  ),
  "database": textFlag("URL", "keep both stores in PostgreSQL (default: RAY_DATABASE_URL)"),
};

/** Its paths alone. To open its stores, use `daemonStores`. */
export function daemonPool(
  project: Project,
  { serve }: Config = {},
  flags: FlagValues<typeof DATA_FLAGS> = {},
): DaemonPool {
  const pool = poolAt(project.homeDir, join(project.homeDir, "serve-state"));
  const traceFile = pathOf(project, flags.data, serve?.data) ?? join(pool.poolDir, "ray.db");
  const hasRuns = (flags["runs-data"] ?? serve?.runs_data) !== "off";
  const { dir, name, ext } = parse(traceFile);
  const named = hasRuns ? pathOf(project, flags["runs-data"], serve?.runs_data) : undefined;
  return {
    ...pool,
    traceFile,
    hasRuns,
    storeFile: named ?? format({ dir, name: `${name}.runs`, ext }),
  };
}

export function storeFoldersOf({ traceFile, storeFile }: DaemonPool): string[] {
  return [dirname(traceFile), dirname(storeFile)];
}
