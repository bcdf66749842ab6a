import * as z from "zod";
import { systemClock } from "../../core/base/clock.ts";
import { parseDuration } from "../../core/base/duration.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import type { DaemonPool, Pool } from "../../core/base/pool.ts";
import { defineCommand } from "../command.ts";
import { switchFlag, textFlag } from "../flags.ts";
import { commandLinePool } from "../project/project.ts";
import { stdout, warn } from "../terminal/output.ts";
import { RUN_FLAGS } from "./run_flags.ts";
import { TARGET_FLAGS, targetOf } from "./upkeep_target.ts";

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
      throw new RaylineError({ code: "bad_request", message: "--older-than is required", hint });
    }
    return {
      needs: () => needs({ write: [ownPool.homeDir] }),
      run: () => (flags["dry-run"] ? listDue : prunePools)(ownPool, pool(), ageMs),
    };
  },
});

async function listDue(ownPool: Pool, daemonPool: DaemonPool, ageMs: number): Promise<number> {
  const { prunable } = await import("../../core/maintenance/prune.ts");
  const ids = [ownPool, ...daemonPool.hasRuns ? [daemonPool] : []]
    .flatMap((pool) => prunable(pool, systemClock.nowMs() - ageMs));
  if (ids.length > 0) stdout.line(ids.join("\n"));
  return 0;
}

async function prunePools(ownPool: Pool, daemonPool: DaemonPool, ageMs: number): Promise<number> {
  const { prune } = await import("../../core/maintenance/prune.ts");
  const { keepDaemonOut } = await import("../../core/maintenance/daemon_lock.ts");
  const { leftOnDisk } = await import("../../core/maintenance/keeper.ts");
  const nowMs = systemClock.nowMs();

  async function pruneAndTell(pool: Pool, owner: string): Promise<void> {
    const tally = await prune(pool, nowMs - ageMs, nowMs);
    const traces = "traceFile" in pool ? ` and ${tally.traces} of its traces` : "";
    stdout.line(`Deleted ${tally.runs} of ${owner} runs${traces}`);
    const left = leftOnDisk(tally);
    if (left) warn(left);
  }

  await pruneAndTell(ownPool, "the command line's");
  if (![daemonPool.storeFile, daemonPool.traceFile].some(statIfThere)) return 0;
  const hint = "Stop it first, or give it --retention-days";
  using _ = keepDaemonOut(daemonPool, "its runs were not pruned", hint);
  await pruneAndTell(daemonPool, "the daemon's");
  return 0;
}
