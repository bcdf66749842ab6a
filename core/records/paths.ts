import { join, relative, sep } from "node:path";

export function isWithin(dir: string, path: string): boolean {
  return relative(dir, path).split(sep)[0] !== "..";
}

/** `path` as it would be if `fromDir` were at `toDir`. One outside `fromDir` stays. */
export function moved(path: string, fromDir: string, toDir: string): string {
  return path.startsWith(sep) && isWithin(fromDir, path)
    ? join(toDir, relative(fromDir, path))
    : path;
}

export function isAbsent(error: unknown): boolean {
  return error instanceof Deno.errors.NotFound || error instanceof Deno.errors.NotADirectory;
}

/** The names in a folder, or none if it is not there. */
export function namesIn(dir: string): string[] {
  try {
    return Array.from(Deno.readDirSync(dir), ({ name }) => name);
  } catch (error) {
    if (isAbsent(error)) return [];
    throw error;
  }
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
