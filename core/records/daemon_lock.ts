import { join } from "node:path";
import { RaylineError } from "../errors.ts";
import type { DaemonPool } from "../pool.ts";
import { tryLock } from "../store/lock.ts";
import { isLocked } from "./paths.ts";

function lockFilesOf({ poolDir, storeFile }: DaemonPool): string[] {
  return [join(poolDir, "daemon.lock"), `${storeFile}.lock`];
}

export function isDaemonRunning(pool: DaemonPool): boolean {
  return lockFilesOf(pool).some(isLocked);
}

/** Takes the daemon's locks, so that none starts until they are disposed of. */
export function keepDaemonOut(pool: DaemonPool, refusal: string, hint: string): Disposable {
  using held = new DisposableStack();
  for (const file of lockFilesOf(pool)) {
    if (held.use(tryLock(file))) continue;
    throw new RaylineError({
      code: "conflict",
      message: `ray serve is running, so ${refusal}`,
      hint,
    });
  }
  return held.move();
}
