import * as z from "zod";
import { parseDuration } from "../../core/base/duration.ts";
import { defineCommand } from "../command.ts";
import { switchFlag, textFlag, usageError } from "../flags.ts";
import { commandLinePool } from "../project/project.ts";
import { stdout, warn } from "../terminal/output.ts";
import { TARGET_FLAGS, targetOf } from "./maintenance_target.ts";
import { RUN_FLAGS } from "./run_flags.ts";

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
        const { prunableRunIds, prunePools } = await import(
          "../../core/commands/pool_maintenance.ts"
        );
        const pools = { commandLine: ownPool, daemon: pool() };
        if (flags["dry-run"]) {
          for (const id of await prunableRunIds(pools, ageMs)) stdout.line(id);
          return 0;
        }
        for await (const { pool, runs, traces, warning } of prunePools(pools, ageMs)) {
          stdout.line(
            pool === "daemon"
              ? `Deleted ${runs} of the daemon's runs and ${traces} of its traces`
              : `Deleted ${runs} of the command line's runs`,
          );
          if (warning) warn(warning);
        }
        return 0;
      },
    };
  },
});
