import { spawnBash } from "../processes/bash.ts";
import type { Repository } from "./git.ts";

const FETCH_BASE = `cd -- "$1" || exit
has() { git cat-file -e "$2^{commit}"; }
has "$@" || { git fetch -q --all; has "$@"; } || git fetch -q origin "$2"`;

/**
 * For a run that began in another clone, whose base may be newer than this one. If that stays
 * missing, building the worktree says so.
 */
export async function fetchBase(
  { repository, base }: Repository,
  env: Record<string, string>,
  signal: AbortSignal,
): Promise<void> {
  const inherited = Object.entries(env).filter(([name]) => !/^(DY)?LD_/.test(name));
  await spawnBash(FETCH_BASE, {
    args: [repository, base],
    env: { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0" },
    stdin: "null",
    stdout: "null",
    stderr: "null",
    signal,
  }).status;
}
