import { dirname, relative, sep } from "node:path";
import { type Clock, sleep } from "./clock.ts";
import { explain, RaylineError } from "./errors.ts";

export function isInside(path: string, folder: string): boolean {
  return relative(folder, path).split(sep)[0] !== "..";
}

export function isAbsent(error: unknown): boolean {
  return error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory;
}

function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!isAbsent(error)) throw error;
  }
}

/** What is at `path`, following links, or `undefined` if nothing is. */
export function statIfThere(path: string): Deno.FileInfo | undefined {
  return unlessAbsent(() => Deno.statSync(path));
}

/** The same, but of a link itself. */
export function lstatIfThere(path: string): Deno.FileInfo | undefined {
  return unlessAbsent(() => Deno.lstatSync(path));
}

export function textIfThere(path: string): string | undefined {
  return unlessAbsent(() => Deno.readTextFileSync(path));
}

/** A kill leaves the old text or the new, and never a part. It syncs nothing. */
export function replaceFile(path: string, text: string): void {
  Deno.writeTextFileSync(`${path}.new`, text);
  Deno.renameSync(`${path}.new`, path);
}

/** The same, and the new text survives a power cut. */
export function replaceFileAndSync(path: string, text: string): void {
  Deno.writeTextFileSync(`${path}.new`, text);
  using draft = Deno.openSync(`${path}.new`);
  draft.syncSync();
  Deno.renameSync(`${path}.new`, path);
  syncFolder(dirname(path));
}

/** The path as it is, if nothing is there or `ray` may not look. */
export function realPathOf(path: string): string {
  const mayRead = Deno.permissions.querySync({ name: "read", path }).state === "granted";
  return mayRead && statIfThere(path) ? Deno.realPathSync(path) : path;
}

export function removeIfThere(path: string): void {
  try {
    Deno.removeSync(path, { recursive: true });
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

const RETRY_MS = 1000;

/** Whether `error`, or what caused it, is a write to a full disk. */
export function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  // Deno gives no code for a quota, whose number differs between systems.
  return /^(No space left on device|Dis[ck] quota exceeded|ENOSPC|EDQUOT)/i.test(error.message) ||
    isDiskFull(error.cause);
}

/** Calls `write`, and retries while the disk is full. So `write` must be idempotent. */
export type RetryWrite = <T>(write: () => T | Promise<T>) => Promise<T>;

/** For a caller that would rather fail than wait. */
export const writeOnce: RetryWrite = async (write) => await write();

/** `report` is called when a wait begins. Once `signal` aborts, the disk's error is thrown. */
export function retryWhileDiskIsFull(
  clock: Clock,
  signal: AbortSignal,
  report: (error: unknown) => void,
): RetryWrite {
  return async (write) => {
    for (let tries = 0;; tries++) {
      try {
        return await write();
      } catch (error) {
        if (!isDiskFull(error) || signal.aborted) throw error;
        if (tries === 0) report(diskIsFull(error));
        await sleep(clock, RETRY_MS);
      }
    }
  };
}

function diskIsFull(error: unknown): RaylineError {
  return new RaylineError({
    code: "unavailable",
    message: `A step is waiting because the disk is full: ${explain(error)}`,
    hint: "Free some space, and it goes on",
  });
}

/** The names in a folder, or none if it is not there. */
export function namesIn(dir: string): string[] {
  return unlessAbsent(() => Array.from(Deno.readDirSync(dir), ({ name }) => name)) ?? [];
}

/** Whether a live process holds the lock. It changes nothing on disk. */
export function isLocked(lockFile: string): boolean {
  try {
    using file = Deno.openSync(lockFile);
    return !file.tryLockSync(false);
  } catch (error) {
    if (isAbsent(error)) return false;
    throw error;
  }
}

/** Makes the folder's entries, such as a file just renamed into it, survive a loss of power. */
export function syncFolder(folder: string): void {
  using handle = Deno.openSync(folder);
  handle.syncSync();
}
