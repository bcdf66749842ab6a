import type { DatabaseSync } from "node:sqlite";
import { setImmediate } from "node:timers";
import { RaylineError } from "../errors.ts";
import { Histogram } from "../histogram.ts";
import { storeProblem } from "./database.ts";
import { query } from "./query.ts";
import type { Recall } from "./recall.ts";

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
  /** Resolves if the file is deleted under us. Nothing is acknowledged from then on. */
  lost: Promise<RaylineError>;
  commitTimes: Histogram;
}

/** Work that arrives in one turn of the event loop shares one transaction and one fsync. */
export function groupCommit(db: DatabaseSync, path: string, recall?: Recall): GroupCommit {
  const begin = query<void>(db, "BEGIN IMMEDIATE");
  const commit = query<void>(db, "COMMIT");
  const rollback = query<void>(db, "ROLLBACK");
  const savepoint = query<void>(db, "SAVEPOINT job");
  const release = query<void>(db, "RELEASE job");
  const undo = query<void>(db, "ROLLBACK TO job");
  const inode = Deno.statSync(path).ino;
  const lost = Promise.withResolvers<RaylineError>();
  const queue: Job[] = [];
  const commitTimes = new Histogram([0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2]);

  /** Returns what tells the job's caller, to be called after the commit. */
  function attempt(job: Job): () => void {
    savepoint.run();
    try {
      const value = job.work();
      release.run();
      return () => job.resolve(value);
    } catch (error) {
      // On such trouble SQLite may already have undone the whole transaction.
      if (storeProblem(error, path)) throw error;
      recall?.forget();
      undo.run();
      release.run();
      return () => job.reject(error);
    }
  }

  // SQLite goes on writing to a deleted file without complaint.
  function checkFileIsThere(): void {
    try {
      if (Deno.statSync(path).ino === inode) return;
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
    const error = storeDeleted(path);
    lost.resolve(error);
    throw error;
  }

  function flush(): void {
    const batch = queue.splice(0, MAX_BATCH);
    if (batch.length === 0) return;
    if (queue.length > 0) setImmediate(flush);
    try {
      const startedMs = performance.now();
      begin.run();
      recall?.begin();
      const replies = batch.map(attempt);
      // What those jobs have queued, such as a claim on the step that one of them made.
      const followers = queue.splice(0, MAX_BATCH - batch.length);
      batch.push(...followers);
      replies.push(...followers.map(attempt));
      commit.run();
      commitTimes.observe(performance.now() - startedMs);
      checkFileIsThere();
      for (const reply of replies) reply();
    } catch (error) {
      recall?.forget();
      if (db.isOpen && db.isTransaction) rollback.run();
      for (const job of batch) job.reject(storeProblem(error, path) ?? error);
    } finally {
      recall?.end();
    }
  }

  return {
    lost: lost.promise,
    commitTimes,
    transact: <T>(work: () => T) =>
      new Promise<T>((resolve, reject) => {
        if (queue.push({ work, resolve, reject }) === 1) setImmediate(flush);
      }),
  };
}

function storeDeleted(path: string): RaylineError {
  return new RaylineError({
    code: "store_deleted",
    message: `The store ${path} was deleted while in use, so nothing more can be saved`,
    hint: "If a step runs git clean -fdx, add -e .raymond to it",
  });
}
