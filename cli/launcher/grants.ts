// The launcher first runs `ray --print-grants ARGS...` to learn which paths those arguments need.

import { dirname, resolve } from "node:path";
import type { Pool } from "../../core/base/pool.ts";
import { shellWord } from "../../core/base/text.ts";
import { type GRANT_FLAGS, type Invocation, type Needs, needsOf } from "../command.ts";
import type { FlagValues } from "../flags.ts";
import { loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool, storeFoldersOf } from "../project/daemon_pool.ts";
import { databaseNeeds } from "../project/database.ts";
import { findProject, type Project } from "../project/project.ts";
import { taskFolderPattern } from "../project/run_defaults.ts";
import { permissionFlags } from "./permissions.ts";

export const PRINT_GRANTS_FLAG = "--print-grants";

/** Deno's flags, as shell words. */
export async function grantsFor(parse: () => Invocation): Promise<string> {
  const { rootDir } = findProject(Deno.cwd());
  const { read, write } = await needsOf(parse);
  const flags = permissionFlags([rootDir, ...write, ...read], [rootDir, ...write]);
  return flags.map(shellWord).join(" ");
}

/** What every command that works in a project needs. */
export function projectNeeds(
  project: Project,
  pool: Pool,
  flags: FlagValues<typeof GRANT_FLAGS> & { database?: string },
): Needs {
  const config = loadConfigOrEmpty(project);
  const named = (inConfig: string[] = [], inFlags: string[] = []) => [
    ...inConfig.map((path) => resolve(project.rootDir, path)),
    ...inFlags.map((path) => resolve(path)),
  ];
  const [fixedPart = ""] = taskFolderPattern(config, pool).split("{{");
  const database = databaseNeeds(project, flags);
  return {
    read: [...named(config.allow_read, flags["allow-read"]), ...database.read],
    write: [
      ...database.write,
      project.rootDir,
      pool.homeDir,
      ...storeFoldersOf(daemonPool(project, config)),
      dirname(`${fixedPart}x`),
      ...named(config.allow_write, flags["allow-write"]),
    ],
  };
}
