import { join } from "node:path";

/** Where a pool of runs keeps its files. */
export interface Pool {
  /** `.raymond`, or the parent of `--state-dir`. */
  homeDir: string;
  poolDir: string;
  storeFile: string;
  registryDir: string;
}

export function poolAt(homeDir: string, poolDir: string): Pool {
  return {
    homeDir,
    poolDir,
    storeFile: join(poolDir, "ray.runs.db"),
    registryDir: join(homeDir, "registry"),
  };
}

export function debugDirOf(pool: Pool, runId: string): string {
  return join(pool.homeDir, "debug", runId);
}
