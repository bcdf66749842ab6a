import { join } from "node:path";
import { RaylineError } from "../base/errors.ts";
import type { DaemonPool } from "../base/pool.ts";
import { tryLock } from "../store/lock.ts";
import { isLocked } from "../base/files.ts";

/** The store has a lock of its own, since another project's daemon may be pointed at it. */
function locksOf({ poolDir, storeFile, hasRuns }: DaemonPool): { file: string; guards: string }[] {
  const ofPool = { file: join(poolDir, "daemon.lock"), guards: poolDir };
  return hasRuns ? [ofPool, { file: `${storeFile}.lock`, guards: storeFile }] : [ofPool];
}

export function isDaemonRunning(pool: DaemonPool): boolean {
  return locksOf(pool).some(({ file }) => isLocked(file));
}

export function lockAsDaemon(pool: DaemonPool): Disposable {
  const hint = "Stop that one first, or start this one in another project";
  return lockAll(pool, (guards) => `Another ray serve is already running on ${guards}`, hint);
}

/** Takes the daemon's locks, so that none starts until they are disposed of. */
export function keepDaemonOut(pool: DaemonPool, refusal: string, hint: string): Disposable {
  return lockAll(pool, () => `ray serve is running, so ${refusal}`, hint);
}

function lockAll(pool: DaemonPool, refusal: (guards: string) => string, hint: string): Disposable {
  using held = new DisposableStack();
  for (const { file, guards } of locksOf(pool)) {
    if (held.use(tryLock(file))) continue;
    throw new RaylineError({ code: "conflict", message: refusal(guards), hint });
  }
  return held.move();
}
