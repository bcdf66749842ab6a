import { resolve } from "node:path";
import { explain } from "../../core/base/errors.ts";
import { defineCommand } from "../command.ts";
import { usageError } from "../flags.ts";
import { prepareHome } from "../project/project.ts";
import { stdout, warn } from "../terminal/output.ts";
import { TARGET_FLAGS, targetOf } from "./maintenance_target.ts";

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
        const { backUpPool } = await import("../../core/commands/pool_maintenance.ts");
        const done = await backUpPool(
          pool(),
          project.rootDir,
          dir,
          (error) => warn(explain(error)),
        );
        for (const folder of done.skipped) {
          warn(`The task folder ${folder} was not copied: it holds the project or this backup`);
        }
        stdout.line(
          `Copied ${done.stores.join(", ")} and task folders (${done.taskFolders}) to ${dir}`,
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
    const { project, pool, needs } = targetOf(flags);
    return {
      needs: () => needs({ read: [dir] }),
      async run() {
        const { readBackup, restorePool } = await import("../../core/commands/pool_maintenance.ts");
        const contents = readBackup(dir);
        prepareHome(project);
        await restorePool(pool(), dir, contents);
        stdout.line(
          `Restored the backup of ${contents.taken_at} into ${project.rootDir}. ` +
            "Its runs go on when ray serve starts",
        );
        return 0;
      },
    };
  },
});

function folderNamed(argument: string | undefined): string {
  if (argument) return resolve(argument);
  throw usageError("The backup's folder has an empty name");
}
