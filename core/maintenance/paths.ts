import { isAbsent } from "../base/files.ts";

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
