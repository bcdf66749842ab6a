import { join } from "node:path";

/** Where a pool of runs keeps its files. */
export interface Pool {
  /** `.raymond`, or the parent of `--state-dir`. */
  homeDir: string;
  poolDir: string;
  storeFile: string;
  registryDir: string;
}

export const DEFAULT_DATABASE_TIMEOUT_MS = 10_000;

/** A database of PostgreSQL, which holds both stores. */
export interface PostgresLocation {
  /** It may hold a password. */
  url: string;
  /** How long either side may be silent before the other ends the connection. */
  timeoutMs?: number;
  /** The leader's. With it, the trace store takes writes only while that leader has its lock. */
  fence?: number;
}

/** A path is that of a file of SQLite. */
export type StoreLocation = string | PostgresLocation;

export interface DaemonPool extends Pool {
  /** If set, both stores are there, and not in their files. */
  database?: PostgresLocation;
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

/** `fence` is the open run store's. */
export function traceStoreOf(
  { database, traceFile }: Pick<DaemonPool, "database" | "traceFile">,
  fence?: number,
): StoreLocation {
  return database ? { ...database, fence } : traceFile;
}

/** Holds a file for each stored task folder of the run: which revision this machine's copy is. */
export function taskRevisionsDirOf({ homeDir }: Pick<Pool, "homeDir">, runId: string): string {
  return join(homeDir, "task-revisions", runId);
}

export function worktreesDirOf({ homeDir }: Pick<Pool, "homeDir">): string {
  return join(homeDir, "worktrees");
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

/** It is there once the daemon has used PostgreSQL, so that no command makes a second store. */
export function postgresMarkOf({ poolDir }: Pool): string {
  return join(poolDir, "on-postgres");
}

export function markAsOnPostgres(pool: Pool): void {
  Deno.mkdirSync(pool.poolDir, { recursive: true, mode: 0o700 });
  Deno.writeTextFileSync(postgresMarkOf(pool), "This daemon keeps its stores in PostgreSQL.\n");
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
