// Calls a function of this folder's scripts. `ray` may start only bash, so all of its git is there.

import { isAbsolute } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import { systemRandom } from "../../base/ids.ts";
import { spawnBash } from "../processes/bash.ts";
import build from "./build.sh" with { type: "text" };
import diff from "./diff.sh" with { type: "text" };
import fetching from "./fetch.sh" with { type: "text" };
import common from "./git.sh" with { type: "text" };
import inspect from "./inspect.sh" with { type: "text" };
import save from "./save.sh" with { type: "text" };

/** What git needs to find the user's settings. No other variable may steer it. */
const INHERITED = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"];

// The function runs in a process group of its own, out of reach of Ctrl-C. A second group ends it
// once our stdin closes, so that it never works on beside the ray that follows a killed one,
// or after an hour, so that a git which hangs does not hold its run for ever.
const CALL = `
exec 3<&0 4>&2 2>/dev/null
trap : INT TERM HUP
set -m
("$@") </dev/null 2>&4 &
work=$!
{ read -r -t "\${timeout_seconds:-3600}" <&3 || kill -TERM -- -$work; } >&- 4>&- &
watcher=$!
set +em
trap '' INT TERM HUP
wait $work
status=$?
kill -KILL $watcher
exit $status`;

const SCRIPT = [common, fetching, inspect, save, build, diff, CALL].join("\n");

/** A ray that a git hook started has these, and they would lead a step's git to the user's checkout. */
export const GIT_LOCATION_UNSET = Object.fromEntries(
  ["DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX"]
    .map((name) => [`GIT_${name}`, undefined]),
);

export type GitVariables = Record<string, string | number | boolean | undefined>;

/** Resolves with what the function emitted. A script's `refuse` becomes a `RaylineError`. */
export async function callGit(
  env: Record<string, string | undefined>,
  call: string[],
  variables: GitVariables,
  signal?: AbortSignal,
): Promise<Record<string, string | undefined>> {
  const given = [...INHERITED.map((name) => [name, env[name]]), ...Object.entries(variables)];
  // The scripts enter the worktree, where a relative entry would find a step's programs.
  const PATH = (env.PATH ?? "/usr/bin:/bin").split(":").filter((dir) => isAbsolute(dir)).join(":");
  const child = spawnBash(SCRIPT, {
    args: call,
    env: {
      ...Object.fromEntries(given.flatMap(([name, value]) => value ? [[name, `${value}`]] : [])),
      PATH,
    },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  });
  const hangUp = () => child.stdin.close().catch(() => {});
  if (signal?.aborted) void hangUp();
  signal?.addEventListener("abort", hangUp);
  const [{ success }, stdout, stderr] = await Promise.all([
    child.status,
    new Response(child.stdout).text(),
    new Response(child.stderr).text(),
  ]).finally(() => {
    signal?.removeEventListener("abort", hangUp);
    return hangUp();
  });
  if (success) {
    const pairs = stdout.matchAll(/([^\0]*)\0([^\0]*)\0/g);
    return Object.fromEntries(pairs.map(([, name, value]) => [name, value || undefined]));
  }
  const [complaint = "", message, hint] = stderr.split("\0");
  // `isDiskFull` looks for the OS's error text in the cause.
  const diskFull = /No space left on device|Disk quota exceeded|Out of diskspace/.test(complaint);
  if (message && !diskFull) throw new RaylineError({ code: "bad_request", message, hint });
  const where = variables.tree ?? variables.repository;
  throw new Error(`git failed in ${where}: ${complaint.trim().slice(-1000)}`, {
    cause: diskFull ? new Error("No space left on device") : undefined,
  });
}

/** For the name of a worktree or a branch that is set aside. */
export function staleSuffix(): string {
  return `.outdated-${systemRandom.hex(8)}`;
}

/** A checkout that runs can have worktrees of. */
export interface Repository {
  /** Its top folder. */
  repository: string;
  /** The working folder's path from there. */
  subfolder: string;
  /** A commit. */
  base: string;
}

/**
 * Throws, with the cause and the fix, unless `folder` can have a worktree at the ref `base`. The
 * branch and the folder are checked too, where they are known already.
 */
export async function inspectRepository(
  env: Record<string, string | undefined>,
  folder: string,
  base: string,
  wanted?: { branch: string; dir: string },
): Promise<Repository> {
  const variables = { repository: folder, base, branch: wanted?.branch, tree: wanted?.dir };
  const found = await callGit(env, ["inspect"], variables);
  return { repository: found.repository!, subfolder: found.subfolder ?? "", base: found.base! };
}
