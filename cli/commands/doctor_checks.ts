import { systemClock } from "../../core/base/clock.ts";
import { statIfThere } from "../../core/base/files.ts";
import { checkAccess } from "../../core/maintenance/doctor/access.ts";
import {
  examine,
  type Finding,
  type Grade,
  type Group,
  worstOf,
} from "../../core/maintenance/doctor/finding.ts";
import { checkAgents, checkBash } from "../../core/maintenance/doctor/programs.ts";
import {
  checkCommandLinePool,
  checkOutbox,
  checkRuns,
  checkTraces,
  STORE_FIX,
} from "../../core/maintenance/doctor/stores.ts";
import { checkWorkflows, type Survey } from "../../core/maintenance/doctor/workflows.ts";
import type { Needs } from "../command.ts";
import type { FlagValues } from "../flags.ts";
import { configFileOf, loadConfig, quietConfig } from "../project/config.ts";
import { daemonPool, type DATA_FLAGS } from "../project/daemon_pool.ts";
import { keysFileOf, loadSecrets } from "../project/keys_file.ts";
import { commandLinePool, type Project } from "../project/project.ts";

export async function examineProject(
  project: Project,
  roots: string[],
  { read, write }: Needs,
  flags: FlagValues<typeof DATA_FLAGS> & { "dangerously-skip-permissions"?: boolean },
): Promise<{ status: Grade; groups: Group[] }> {
  const config = quietConfig(project);
  const pool = daemonPool(project, config, flags);
  const ownPool = commandLinePool(project, undefined);
  const secret = [pool.storeFile, pool.traceFile, ownPool.storeFile, keysFileOf(project)];
  const skipsPermissions = flags["dangerously-skip-permissions"] ??
    config.dangerously_skip_permissions ?? true;
  const survey: Survey = { workflowCount: 0, agentNeeds: new Map() };
  const groups = [
    await examine("config", "Correct the file", () => checkConfig(project)),
    await examine("permissions", "Check who owns it", () => checkAccess({ read, write, secret })),
    await examine("bash", "Put bash on PATH", checkBash),
    await examine("workflows", "Check --root", () => checkWorkflows(roots, pool, survey)),
    await examine(
      "agents",
      "Put bash on PATH",
      () => checkAgents(survey.agentNeeds, skipsPermissions),
    ),
    await examine("runs", STORE_FIX, () => checkRuns(pool, survey.workflowCount)),
    await examine("traces", STORE_FIX, () => checkTraces(pool)),
    await examine("outbox", STORE_FIX, () => checkOutbox(pool, systemClock.nowMs())),
    await examine("command_line", "Move the store away", () => checkCommandLinePool(ownPool)),
  ];
  return { status: worstOf(groups), groups };
}

function* checkConfig(project: Project): Generator<Finding> {
  const warnings: string[] = [];
  loadConfig(project, (warning) => warnings.push(warning));
  loadSecrets(project);
  for (const message of warnings) {
    yield { status: "warn", message, fix: "Correct or remove the key" };
  }
  const file = configFileOf(project);
  const message = statIfThere(file) ? `${file} is valid` : "There is none, so the defaults apply";
  if (warnings.length === 0) yield { status: "ok", message };
}
