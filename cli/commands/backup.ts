import { resolve } from "node:path";
import { systemClock } from "../../core/base/clock.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { importConversationsOf } from "../../core/forms/state/conversations/import.ts";
import { defineCommand } from "../command.ts";
import { prepareHome } from "../project/project.ts";
import { stdout, warn } from "../terminal/output.ts";
import { TARGET_FLAGS, targetOf } from "./upkeep_target.ts";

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
        const { backUp } = await import("../../core/maintenance/backup/backup.ts");
        if (pool().hasRuns) await importConversationsOf(pool(), (error) => warn(explain(error)));
        const done = await backUp(pool(), project.rootDir, dir, systemClock.nowMs());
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
        const { readContents } = await import("../../core/maintenance/backup/contents.ts");
        const { restore } = await import("../../core/maintenance/backup/restore.ts");
        const contents = readContents(dir);
        prepareHome(project);
        await restore(pool(), dir, contents);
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
  throw new RaylineError({ code: "bad_request", message: "The backup's folder has an empty name" });
}
