// `ray backup`, `ray restore`, `ray prune` and `ray doctor`: they work on the stores with no daemon.

import { resolve } from "node:path";
import * as z from "zod";
import { parseDuration } from "../../core/base/duration.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { type DaemonPool, markAsOnPostgres, storeFilesOf } from "../../core/base/pool.ts";
import type { Finding, Group } from "../../core/views/doctor.ts";
import { defineCommand, GRANT_FLAGS, type Needs } from "../command.ts";
import { type FlagValues, switchFlag, textFlag, usageError } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { configFileOf, loadConfig, loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool, DATA_FLAGS, storeFoldersOf } from "../project/daemon_pool.ts";
import { daemonStores, storesToRestore } from "../project/database.ts";
import { keysFileOf, loadSecrets } from "../project/keys_file.ts";
import { commandLinePool, findProject, prepareHome, type Project } from "../project/project.ts";
import { webhooksOf } from "../project/webhooks.ts";
import { stdout, table, warn } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { RUN_FLAGS } from "./run_flags.ts";
import { rootsOf, SERVE_FLAGS } from "./serve_flags.ts";

const loadCommands = () => import("../../core/commands/pool_maintenance.ts");

const TARGET_FLAGS = { ...DATA_FLAGS, ...GRANT_FLAGS };

interface Target {
  project: Project;
  /** Throws if the config is broken, since it may name other stores. */
  pool(): DaemonPool;
  needs(more?: Partial<Needs>): Needs;
}

function targetOf(flags: FlagValues<typeof TARGET_FLAGS>): Target {
  const project = findProject(resolve(flags.workdir ?? "."));
  return {
    project,
    pool: () => daemonStores(project, loadConfig(project, warn), flags),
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

export const backupCommand = defineCommand({
  usage: "backup <dir>",
  summary: "copy the daemon's stores and task folders into a new folder; it may be running",
  flags: TARGET_FLAGS,
  invoke([argument], flags) {
    const dir = folderNamed(argument);
    const { project, pool, needs } = targetOf(flags);
    return {
      needs: () => needs({ write: [dir] }),
      async run() {
        const { backUpPool } = await loadCommands();
        const done = await backUpPool(
          pool(),
          project.rootDir,
          dir,
          (error) => warn(explain(error)),
        );
        for (const folder of done.skipped) {
          warn(`The task folder ${folder} was not copied: it holds the project or this backup`);
        }
        report(
          { dir, stores: done.stores, task_folders: done.taskFolders, skipped: done.skipped },
          () => `Copied ${done.stores.join(", ")} and task folders (${done.taskFolders}) to ${dir}`,
        );
        return 0;
      },
    };
  },
});

export const restoreCommand = defineCommand({
  usage: "restore <dir>",
  summary: "bring a backup into this project, wherever it was taken",
  flags: TARGET_FLAGS,
  invoke([argument], flags) {
    const dir = folderNamed(argument);
    const { project, needs } = targetOf(flags);
    return {
      needs: () => needs({ read: [dir] }),
      async run() {
        const { readBackup, restorePool } = await loadCommands();
        const contents = readBackup(dir);
        const pool = storesToRestore(project, loadConfig(project, warn), flags);
        prepareHome(project);
        await restorePool(
          pool,
          dir,
          contents,
          (path) => warn(`A file that differs from the backup's is kept as ${path}`),
        );
        if (pool.database) noteMoveToPostgres(pool);
        const { upgradePool } = await import("../../core/commands/upgrade.ts");
        await upgradePool(pool, (error) => warn(explain(error)));
        const [place, serve] = pool.database
          ? ["the database", "ray serve starts with that database"]
          : [project.rootDir, "ray serve starts"];
        report(
          { taken_at: contents.taken_at, dir: project.rootDir },
          () =>
            `Restored the backup of ${contents.taken_at} into ${place}. Its runs go on when ${serve}`,
        );
        return 0;
      },
    };
  },
});

function noteMoveToPostgres(pool: DaemonPool): void {
  markAsOnPostgres(pool);
  const left = storeFilesOf(pool).filter(statIfThere);
  if (left.length === 0) return;
  warn(`These are no longer used, and no erasure reaches them, so delete them: ${left.join(", ")}`);
}

function folderNamed(argument: string | undefined): string {
  if (argument) return resolve(argument);
  throw usageError("The backup's folder has an empty name");
}

const AgeMs = z.string().transform((text) => /^0[smhd]?$/.test(text) ? 0 : parseDuration(text))
  .pipe(z.number("must be a duration such as 30d or 12h, or 0 for every ended run"));

export const pruneCommand = defineCommand({
  usage: "prune",
  summary: "delete ended runs with their files, and old traces",
  flags: {
    "older-than": textFlag("AGE", "how long ago a run must have ended, such as 30d", AgeMs),
    "dry-run": switchFlag("list the runs, and delete nothing"),
    "state-dir": RUN_FLAGS["state-dir"],
    ...TARGET_FLAGS,
  },
  invoke(_, flags) {
    const { project, pool, needs } = targetOf(flags);
    const ownPool = commandLinePool(project, flags["state-dir"]);
    const ageMs = flags["older-than"];
    if (ageMs === undefined) {
      const hint = "Say how old a run must be, as in ray prune --older-than 30d";
      throw usageError("--older-than is required", hint);
    }
    return {
      needs: () => needs({ write: [ownPool.homeDir] }),
      async run() {
        const { prunableRunIds, prunePools } = await loadCommands();
        const pools = { commandLine: ownPool, daemon: pool() };
        if (flags["dry-run"]) {
          const ids = await prunableRunIds(pools, ageMs);
          report({ run_ids: ids }, () => ids.join("\n") || undefined);
          return 0;
        }
        const pruned = prunePools(pools, ageMs, (error) => warn(explain(error)));
        const deleted = { runs: 0, traces: 0 };
        for await (const { pool, runs, traces = 0, warning } of pruned) {
          deleted.runs += runs;
          deleted.traces += traces;
          stdout.line(
            pool === "daemon"
              ? `Deleted ${runs} of the daemon's runs and ${traces} of its traces`
              : `Deleted ${runs} of the command line's runs`,
          );
          if (warning) warn(warning);
        }
        report({ deleted }, () => undefined);
        return 0;
      },
    };
  },
});

const FAULT_STATUS = 2;

const DOCTOR_FLAGS = {
  "root": SERVE_FLAGS.root,
  "dangerously-skip-permissions": SERVE_FLAGS["dangerously-skip-permissions"],
  ...TARGET_FLAGS,
};

export const doctorCommand = defineCommand({
  usage: "doctor",
  summary: "check the stores, permissions, programs and workflows; it changes nothing",
  flags: DOCTOR_FLAGS,
  invoke(_, flags: FlagValues<typeof DOCTOR_FLAGS>) {
    const target = targetOf(flags);
    const { project } = target;
    const roots = () => rootsOf(project, loadConfigOrEmpty(project), flags);
    // All that the daemon would be granted, since that is among the things to check.
    const needs = () => target.needs({ read: roots() });
    return {
      needs,
      async run() {
        const { checkProject } = await import("../../core/views/doctor.ts");
        const config = loadConfigOrEmpty(project);
        const checked = await checkProject({
          pool: daemonStores(project, config, flags),
          commandLinePool: commandLinePool(project, undefined),
          roots: roots(),
          access: needs(),
          keysFile: keysFileOf(project),
          skipsPermissions: flags["dangerously-skip-permissions"] ??
            config.dangerously_skip_permissions ?? true,
          limits: config.limit ?? [],
          checkConfig: () => checkConfig(project),
        });
        report(checked, () => describe(checked.groups));
        return checked.status === "fault" ? FAULT_STATUS : 0;
      },
    };
  },
});

function* checkConfig(project: Project): Generator<Finding> {
  const warnings: string[] = [];
  const config = loadConfig(project, (warning) => warnings.push(warning));
  loadSecrets(project);
  for (const message of warnings) {
    yield { status: "warn", message, fix: "Correct or remove the key" };
  }
  const file = configFileOf(project);
  const message = statIfThere(file) ? `${file} is valid` : "There is none, so the defaults apply";
  if (warnings.length === 0) yield { status: "ok", message };
  try {
    webhooksOf(project, config.webhook);
  } catch (error) {
    // Only a warning, since a service may have the secret in an environment of its own.
    if (!(error instanceof RaylineError)) throw error;
    yield {
      status: "warn",
      message: `${error.message}, so ray serve would not start`,
      fix: error.hint ?? "Correct the secret",
    };
  }
}

function describe(groups: Group[]): string {
  return table(
    groups.flatMap(({ name, findings }) =>
      findings.flatMap(({ status, message, fix }) => [
        [name, status, message],
        ...fix ? [["", "", `Fix: ${fix}`]] : [],
      ])
    ),
  );
}
