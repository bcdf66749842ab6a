// Fetching a workspace's base, which is the only time that ray's own git reaches a remote.

import { explain, RaylineError } from "../../base/errors.ts";
import { callGit, GIT_LOCATION_UNSET, type GitVariables, type Repository } from "./git.ts";

const FETCH_TIMEOUT_SECONDS = 60;
/** Deno starts no process with a loader's variables, and the others would change our scripts. */
const WITHHELD = /^((DY)?LD_|BASH|SHELLOPTS$)/;

type Env = Record<string, string | undefined>;

/** Nobody pulls in a daemon's clone, so a remote's branch would otherwise stay where it was cloned. */
export async function fetchBaseBranch(
  env: Env,
  folder: string,
  base: string,
  timeoutSeconds = FETCH_TIMEOUT_SECONDS,
): Promise<void> {
  try {
    await callGit(env, ["fetch_base_branch"], {
      ...usersVariables(env),
      repository: folder,
      base,
      timeout_seconds: timeoutSeconds,
    });
  } catch (error) {
    throw new RaylineError({
      code: "unavailable",
      message: `Cannot fetch the workspace's base "${base}". ${explain(error)}`,
      hint: `See that git fetch works there, with no prompt and in ${timeoutSeconds} s, ` +
        "or name a local branch as the base",
    });
  }
}

/**
 * For a run that began in another clone, whose base may be newer than this one. If that stays
 * missing, building the worktree says so.
 */
export async function fetchBaseCommit(
  env: Env,
  { repository, base }: Repository,
  signal: AbortSignal,
): Promise<void> {
  const variables = { ...usersVariables(env), repository, base };
  await callGit(env, ["fetch_base_commit"], variables, signal).catch(() => {});
}

/** A credential helper may read any variable, so a fetch gets them as it would from the user. */
function usersVariables(env: Env): GitVariables {
  const passed = Object.entries(env).filter(([name]) => !WITHHELD.test(name));
  return { ...Object.fromEntries(passed), ...GIT_LOCATION_UNSET };
}
