// Whether the daemon's stores are in PostgreSQL. A project has one place for them, so a command
// that would quietly use the other is refused.

import { isAbsolute, resolve } from "node:path";
import process from "node:process";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { type DaemonPool, postgresMarkOf } from "../../core/base/pool.ts";
import type { Needs } from "../command.ts";
import { type FlagValues, usageError } from "../flags.ts";
import type { Config } from "./config.ts";
import { daemonPool, type DATA_FLAGS } from "./daemon_pool.ts";
import { keysFileOf, loadSecrets } from "./keys_file.ts";
import type { Project } from "./project.ts";

type Flags = FlagValues<typeof DATA_FLAGS> & { "database-timeout-seconds"?: number };

const URL_FROM_ENVIRONMENT = Deno.env.get("RAY_DATABASE_URL");
// It holds a password, so nothing that ray starts may inherit it: git and its hooks no more than a step.
Deno.env.delete("RAY_DATABASE_URL");

/** The pool, for a command that opens its stores. */
export function daemonStores(project: Project, config: Config, flags: Flags = {}): DaemonPool {
  const pool = storesToRestore(project, config, flags);
  if (!pool.database || statIfThere(postgresMarkOf(pool)) || !statIfThere(pool.storeFile)) {
    return pool;
  }
  throw new RaylineError({
    code: "conflict",
    message: `A database is named, but this project's runs are in ${pool.storeFile}`,
    hint: "To move them, run ray backup DIR with no database named, and then " +
      "ray restore DIR --database URL. To begin without them, move that file away",
  });
}

/** As `daemonStores`, but the project may be about to move from SQLite. */
export function storesToRestore(project: Project, config: Config, flags: Flags): DaemonPool {
  if (flags.database) hideFromProcessList(flags.database);
  const pool = daemonPool(project, config, flags);
  const url = urlOf(project, flags);
  if (!url) {
    if (!statIfThere(postgresMarkOf(pool))) return pool;
    throw new RaylineError({
      code: "bad_config",
      message: "This project's daemon keeps its stores in PostgreSQL, but no database is named",
      hint: `Give --database URL, set RAY_DATABASE_URL, or set database_url in ${
        keysFileOf(project)
      }. To go back to SQLite, delete ${postgresMarkOf(pool)}`,
    });
  }
  if (flags.data || flags["runs-data"] || !pool.hasRuns) {
    throw usageError("A database holds both stores, so --data and --runs-data do not apply");
  }
  const seconds = flags["database-timeout-seconds"] ?? config.serve?.database_timeout_seconds;
  return { ...pool, database: { url, timeoutMs: seconds && Math.round(seconds * 1000) } };
}

/** The certificates and the socket that the URL names. */
export function databaseNeeds(project: Project, flags: Pick<Flags, "database">): Needs {
  try {
    const { searchParams } = new URL(urlOf(project, flags) ?? "");
    const named = (...names: string[]) => names.flatMap((name) => searchParams.getAll(name));
    return {
      read: named("sslrootcert", "sslcert", "sslkey").map((path) => resolve(path)),
      write: named("host").filter(isAbsolute),
    };
  } catch {
    // There is no URL, or one that the command itself will refuse.
    return { read: [], write: [] };
  }
}

function urlOf(project: Project, flags: Pick<Flags, "database">): string | undefined {
  return flags.database || URL_FROM_ENVIRONMENT || loadSecrets(project).database_url;
}

/** Every user of the machine can read a process's arguments. Its title is written over them. */
function hideFromProcessList(url: string): void {
  process.title = ["ray", ...Deno.args].join(" ").replaceAll(url, "URL");
}
