// What `ray doctor` checks, in the order that it reports. Nothing is changed.

import { systemClock } from "../base/clock.ts";
import type { DaemonPool, Pool } from "../base/pool.ts";
import type { SharedLimit } from "../base/shared_limits.ts";
import { checkAccess } from "../maintenance/doctor/access.ts";
import {
  examine,
  type Finding,
  type Grade,
  type Group,
  worstOf,
} from "../maintenance/doctor/finding.ts";
import { checkAgents, checkBash } from "../maintenance/doctor/programs.ts";
import {
  checkCommandLinePool,
  checkLimits,
  checkOutbox,
  checkRuns,
  checkTraces,
  STORE_FIX,
} from "../maintenance/doctor/stores.ts";
import { checkWorkflows, type Survey } from "../maintenance/doctor/workflows.ts";

export type { Finding, Group };

export interface Checkup {
  pool: DaemonPool;
  commandLinePool: Pool;
  roots: string[];
  /** The paths that the daemon must be able to read and write. */
  access: { read: string[]; write: string[] };
  keysFile: string;
  skipsPermissions: boolean;
  limits: SharedLimit[];
  /** The config's format is the command line's, so it brings this check. */
  checkConfig(): Iterable<Finding>;
}

export async function checkProject(checkup: Checkup): Promise<{ status: Grade; groups: Group[] }> {
  const { pool, commandLinePool: ownPool, roots, access, skipsPermissions } = checkup;
  const secret = [pool.storeFile, pool.traceFile, ownPool.storeFile, checkup.keysFile];
  const survey: Survey = { workflowCount: 0, agentNeeds: new Map() };
  const groups = [
    await examine("config", "Correct the file", checkup.checkConfig),
    await examine("permissions", "Check who owns it", () => checkAccess({ ...access, secret })),
    await examine("bash", "Put bash on PATH", checkBash),
    await examine("workflows", "Check --root", () => checkWorkflows(roots, pool, survey)),
    await examine(
      "agents",
      "Put bash on PATH",
      () => checkAgents(survey.agentNeeds, skipsPermissions),
    ),
    await examine(
      "runs",
      STORE_FIX,
      () => checkRuns(pool, survey.workflowCount, systemClock.nowMs()),
    ),
    await examine("limits", STORE_FIX, () => checkLimits(pool, checkup.limits, survey.ids)),
    await examine("traces", STORE_FIX, () => checkTraces(pool)),
    await examine("outbox", STORE_FIX, () => checkOutbox(pool, systemClock.nowMs())),
    await examine("command_line", "Move the store away", () => checkCommandLinePool(ownPool)),
  ];
  return { status: worstOf(groups), groups };
}
