import { setImmediate } from "node:timers";
import { RaylineError } from "../base/errors.ts";
import { statIfThere } from "../base/files.ts";
import { Histogram } from "../base/histogram.ts";
import { KiB } from "../base/limits.ts";
import { type Database, storeEmptied, storeProblem } from "./database.ts";
import type { RowCache } from "./row_cache.ts";

// Bounds how long one commit can keep the event loop.
const MAX_BATCH = 512;
/** More than the start of a run writes, unless its input is large. */
const PROBE_BYTES = 256 * KiB;

interface Job {
  work(): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

export interface GroupCommit {
  /** Resolves once `work` is on disk. If it throws, its changes alone are undone. */
  transact<T>(work: () => T): Promise<T>;
  /**
   * Commits one slice of a deletion at once and alone. That works on a full disk too, where `work`
   * runs twice. The caller yields between slices.
   */
  commitDeletion<T>(work: () => T): T;
  /** Throws if a write would fail now, as on a full disk or under another program's lock. */
  checkWritable(): Promise<void>;
  /** Resolves if the file is deleted or emptied under us. Nothing is acknowledged from then on. */
  lost: Promise<RaylineError>;
  commitTimes: Histogram;
  /** Each is called once a batch, after its jobs. `runQueued` adds newly queued jobs to the batch. */
  beforeCommit: Set<(runQueued: () => void) => void>;
}

/** Work that arrives in one turn of the event loop shares one transaction and one fsync. */
export function groupCommit(db: Database, path: string, cache?: RowCache): GroupCommit {
  const rollback = db.query<void>("ROLLBACK");
  const savepoint = db.query<void>("SAVEPOINT job");
  const release = db.query<void>("RELEASE job");
  const undo = db.query<void>("ROLLBACK TO job");
  const inode = Deno.statSync(path).ino;
  const lost = Promise.withResolvers<RaylineError>();
  const queue: Job[] = [];
  const beforeCommit: GroupCommit["beforeCommit"] = new Set();
  let hasFailed = false;
  const commitTimes = new Histogram([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2]);

  /** Runs the job, and returns the callback that settles its promise after the commit. */
  function attempt(job: Job): () => void {
    savepoint.run();
    try {
      const value = job.work();
      release.run();
      return () => job.resolve(value);
    } catch (error) {
      // On such trouble SQLite may already have undone the whole transaction.
      if (storeProblem(error, path)) throw error;
      cache?.forget();
      undo.run();
      release.run();
      return () => job.reject(error);
    }
  }

  // SQLite goes on writing to a deleted file without complaint.
  function checkFileIsThere(): void {
    const file = statIfThere(path);
    if (file?.ino === inode && file.size > 0) return;
    const error = file?.ino === inode ? storeEmptied(path) : storeDeleted(path);
    lost.resolve(error);
    throw error;
  }

  function flush(): void {
    const batch = queue.splice(0, MAX_BATCH);
    if (batch.length === 0) return;
    if (queue.length > 0) setImmediate(flush);
    try {
      const startedMs = performance.now();
      db.beginWrite();
      cache?.begin();
      const replies = batch.map(attempt);
      const runQueued = () => {
        const followers = queue.splice(0, MAX_BATCH - batch.length);
        batch.push(...followers);
        replies.push(...followers.map(attempt));
      };
      for (const hook of beforeCommit) hook(runQueued);
      db.commitWrite();
      commitTimes.observe(performance.now() - startedMs);
      checkFileIsThere();
      for (const reply of replies) reply();
    } catch (error) {
      hasFailed = true;
      cache?.forget();
      if (db.isOpen && db.isTransaction) rollback.run();
      for (const job of batch) job.reject(storeProblem(error, path) ?? error);
    } finally {
      cache?.end();
    }
  }

  function transact<T>(work: () => T): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      if (queue.push({ work, resolve, reject }) === 1) setImmediate(flush);
    });
  }

  function commitDeletion<T>(work: () => T): T {
    const commitAlone = () => {
      try {
        db.beginWrite();
        cache?.forget();
        const value = work();
        db.commitWrite({ isDeletion: true });
        return value;
      } finally {
        cache?.forget();
        if (db.isTransaction) rollback.run();
      }
    };
    try {
      const value = db.usingReserve(commitAlone);
      checkFileIsThere();
      return value;
    } catch (error) {
      throw storeProblem(error, path) ?? error;
    }
  }

  async function checkWritable(): Promise<void> {
    db.reserve?.checkRoom(PROBE_BYTES);
    // A commit that changes nothing takes the lock and costs no fsync. But once one has failed,
    // only a real write shows that the trouble is over.
    const mustWrite = hasFailed;
    await transact(() => {
      if (!mustWrite) return;
      db.exec(`CREATE TABLE probe AS SELECT zeroblob(${PROBE_BYTES}); DROP TABLE probe`);
    });
    if (mustWrite) hasFailed = false;
  }

  return { lost: lost.promise, commitTimes, beforeCommit, transact, commitDeletion, checkWritable };
}

function storeDeleted(path: string): RaylineError {
  return new RaylineError({
    code: "store_deleted",
    message: `The store ${path} was deleted or moved while in use, so nothing more can be saved`,
    hint: "If the project was moved, go on from its new folder. " +
      "If a step runs git clean -fdx, add -e .raymond to it",
  });
}
