import { spawnBash } from "../../core/worker/processes/bash.ts";

/** Enough for the stores, and for the pipes and files of as many steps as run at once. */
const KEPT_DESCRIPTORS = 1024;

/** How many connections may be open, so that they never take the file descriptors that runs need. */
export async function maxConnections(): Promise<number> {
  const limit = await descriptorLimit().catch(() => NaN) || Infinity;
  return limit - Math.min(limit / 2, KEPT_DESCRIPTORS);
}

/** Deno has no call for it, and a child inherits it. NaN if there is none. */
async function descriptorLimit(): Promise<number> {
  const bash = spawnBash("ulimit -n", { stdin: "null", stdout: "piped", stderr: "null" });
  return parseInt(new TextDecoder().decode((await bash.output()).stdout));
}
