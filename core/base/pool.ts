import { join } from "node:path";

/** Where a pool of runs keeps its files. */
export interface Pool {
  /** `.raymond`, or the parent of `--state-dir`. */
  homeDir: string;
  poolDir: string;
  storeFile: string;
  registryDir: string;
}

export interface DaemonPool extends Pool {
  traceFile: string;
  /** False when the daemon keeps traces only, and has no run store. */
  hasRuns: boolean;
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

export function debugFileOf(debugDir: string, attempt: { id: number; stepKey: string }): string {
  // A file's name holds 255 bytes, and an agent's id has no bound.
  return join(
    debugDir,
    `${attempt.id}-${attempt.stepKey.replace(/[^\w.]+/g, "-").slice(-200, -1)}.log`,
  );
}

/** Holds the daemon's URL while it runs. */
export function addressFileOf({ poolDir }: Pool): string {
  return join(poolDir, "url");
}

/** The command line's pool, unless `--state-dir` names another. */
export function defaultCommandLinePool(homeDir: string): Pool {
  return poolAt(homeDir, join(homeDir, "state"));
}

export function upgradeCopyOf(storeFile: string): string {
  return `${storeFile}.before-upgrade`;
}

/** The daemon's stores, and the command line's. */
export function storesOfProject({ storeFile, traceFile, homeDir }: DaemonPool): string[] {
  return [storeFile, traceFile, defaultCommandLinePool(homeDir).storeFile];
}

/** The stores, with the files beside them that hold their data. */
export function storeFilesOf({ storeFile, traceFile }: DaemonPool): string[] {
  return [storeFile, traceFile].flatMap((
    file,
  ) => [file, `${file}-wal`, `${file}-shm`, upgradeCopyOf(file)]);
}
