import { setImmediate } from "node:timers";
import type { RaylineError } from "../base/errors.ts";
import { Histogram } from "../base/histogram.ts";
import type { Database } from "./database.ts";
import type { RowCache } from "./row_cache.ts";

// Bounds how long one commit can keep the event loop.
const MAX_BATCH = 512;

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
  /**
   * Resolves if the file is deleted or emptied under us, or the connection to the database breaks.
   * Nothing is acknowledged from then on. The last commit may or may not have taken effect.
   */
  lost: Promise<RaylineError>;
  commitTimes: Histogram;
  /** Each is called once a batch, after its jobs. `runQueued` adds newly queued jobs to the batch. */
  beforeCommit: Set<(runQueued: () => void) => void>;
}

/** Work that arrives in one turn of the event loop shares one transaction and one fsync. */
export function groupCommit(db: Database, cache?: RowCache): GroupCommit {
  const queue: Job[] = [];
  const beforeCommit: GroupCommit["beforeCommit"] = new Set();
  let hasFailed = false;
  db.lost.then(() => cache?.forget());
  const commitTimes = new Histogram([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2]);

  /** Runs the job, and returns the callback that settles its promise after the commit. */
  function attempt(job: Job): () => void {
    try {
      const value = db.inSavepoint(job.work);
      return () => job.resolve(value);
    } catch (error) {
      if (db.problemOf(error)) throw error;
      cache?.forget();
      return () => job.reject(error);
    }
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
      db.checkNotLost();
      for (const reply of replies) reply();
    } catch (error) {
      hasFailed = true;
      cache?.forget();
      db.rollback();
      for (const job of batch) job.reject(db.problemOf(error) ?? error);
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
        db.rollback();
      }
    };
    try {
      const value = db.deleting(commitAlone);
      db.checkNotLost();
      return value;
    } catch (error) {
      throw db.problemOf(error) ?? error;
    }
  }

  async function checkWritable(): Promise<void> {
    db.checkRoom();
    // A commit that changes nothing takes the lock and costs no fsync. But once one has failed,
    // only a real write shows that the trouble is over.
    const mustWrite = hasFailed;
    await transact(() => mustWrite && db.writeProbe());
    if (mustWrite) hasFailed = false;
  }

  return { lost: db.lost, commitTimes, beforeCommit, transact, commitDeletion, checkWritable };
}
