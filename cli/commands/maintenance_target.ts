// The project and the stores that backup, restore, prune and doctor work on.

import { resolve } from "node:path";
import type { DaemonPool } from "../../core/base/pool.ts";
import { GRANT_FLAGS, type Needs } from "../command.ts";
import type { FlagValues } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { loadConfig, loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool, DATA_FLAGS, storeFoldersOf } from "../project/daemon_pool.ts";
import { findProject, type Project } from "../project/project.ts";
import { warn } from "../terminal/output.ts";

export const TARGET_FLAGS = { ...DATA_FLAGS, ...GRANT_FLAGS };

export interface Target {
  project: Project;
  /** Throws if the config is broken, since it may name other stores. */
  pool(): DaemonPool;
  needs(more?: Partial<Needs>): Needs;
}

export function targetOf(flags: FlagValues<typeof TARGET_FLAGS>): Target {
  const project = findProject(resolve(flags.workdir ?? "."));
  return {
    project,
    pool: () => daemonPool(project, loadConfig(project, warn), flags),
    needs(more = {}) {
      const pool = daemonPool(project, loadConfigOrEmpty(project), flags);
      const { read, write } = projectNeeds(project, pool, flags);
      return {
        read: [...read, ...more.read ?? []],
        write: [...write, ...storeFoldersOf(pool), ...more.write ?? []],
      };
    },
  };
}
