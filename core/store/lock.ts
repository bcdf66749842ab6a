import { dirname } from "node:path";
import { removeIfThere } from "../base/files.ts";

/**
 * Takes the lock unless a live process holds it. The kernel frees it when its holder dies, so a
 * killed process never blocks the next.
 */
export function tryLock(path: string): Disposable | undefined {
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const file = Deno.openSync(path, { create: true, write: true, mode: 0o600 });
  if (!file.tryLockSync(true)) {
    file.close();
    return undefined;
  }
  // The last holder may have removed the file between our open and our lock.
  if (file.statSync().nlink === 0) {
    file.close();
    return tryLock(path);
  }
  return {
    [Symbol.dispose]() {
      // Its folder may have been moved.
      if (file.statSync().nlink !== 0) removeIfThere(path);
      file.close();
    },
  };
}
