// A run's worktree on this machine, from its first step to its removal.
//
// The store is the truth, and the folder a copy that can be made again. Agents may share it, so
// work on it takes turns here, and is synced once no step is left in it.

import { dirname } from "node:path";
import { statIfThere } from "../../base/files.ts";
import { type Blobs, NO_BLOBS } from "../blobs.ts";
import type { CheckpointRef } from "./checkpoints.ts";
import type { Repository } from "./git.ts";
import { UnsyncedMarker } from "./power_cut.ts";
import { WorktreeFiles } from "./worktree_files.ts";

/** Which worktree, and what to build it from if it is missing. */
export interface WorktreeSpec extends Repository {
  dir: string;
  branch: string;
  /** Unset is the base. It may have been taken of another worktree. */
  checkpoint?: CheckpointRef;
  /** Changes whenever the worktree goes to another machine. Unset if it has never left the daemon. */
  arrival?: number;
}

/** An agent's task folder, with the commit that holds its files in the worktree's checkpoints. */
export interface TaskFiles {
  folder: string;
  commit?: string;
}

/** Another worktree's branch, with a checkpoint that holds its commits. */
export interface SavedBranch {
  branch: string;
  checkpoint: CheckpointRef;
  arrival?: number;
}

export interface SavedFiles {
  checkpoint?: CheckpointRef;
  taskCommit?: string;
}

/** What a worktree holds once its run has ended. */
export interface FinalState {
  checkpoint?: CheckpointRef;
  isUncommitted: boolean;
  /** Why it must not be removed. */
  mustStay?: string;
}

/** By folder, the end of the queue of those who work on a worktree, which agents may share. */
const queues = new Map<string, Promise<unknown>>();
/** By folder, the steps that have opened a worktree and are yet to take their checkpoint. */
const stepsAtWork = new Map<string, Set<Worktree>>();

export class Worktree {
  readonly #spec: WorktreeSpec;
  readonly #blobs: Blobs;
  readonly #env: Record<string, string | undefined>;
  readonly #files: WorktreeFiles;
  readonly #marker: UnsyncedMarker;

  constructor(spec: WorktreeSpec, blobs: Blobs, env: Record<string, string | undefined>) {
    this.#spec = spec;
    this.#blobs = blobs;
    this.#env = env;
    this.#files = new WorktreeFiles(spec, blobs, env);
    this.#marker = new UnsyncedMarker(spec);
  }

  /** Makes it ready for a step. For one that is there already, this starts no process. */
  open(
    step: { task: TaskFiles; joined: SavedBranch[]; isConfined: boolean; signal: AbortSignal },
    setUp: () => Promise<void>,
  ): Promise<void> {
    const { task, joined, isConfined, signal } = step;
    return this.#writing(async () => {
      signal.throwIfAborted();
      const { dir } = this.#spec;
      await this.#files.prepare(isConfined);
      await this.#files.beginStep(!stepsAtWork.has(dir));
      await this.#files.restoreTaskFolder(task);
      await this.#files.restoreBranches(
        joined,
        (other) => new Worktree(other, this.#blobs, this.#env).fetch(),
      );
      await this.#files.setUpOnce(setUp);
      stepsAtWork.set(dir, (stepsAtWork.get(dir) ?? new Set()).add(this));
    }, isConfined);
  }

  /** For a worktree whose steps ran on another machine: makes it and its branch what they are there. */
  fetch(): Promise<void> {
    return this.#writing(() => this.#files.fetch());
  }

  /** Removes a worker's copy, or sets it aside if it holds what no checkpoint does. */
  discard(): Promise<void> {
    return this.#writing(async () => {
      stepsAtWork.delete(this.#spec.dir);
      await this.#files.discard();
    });
  }

  /** Takes a step's checkpoint. If nothing has changed, it stores nothing and gives the last one. */
  save(task: TaskFiles, wasCutOff: boolean): Promise<SavedFiles> {
    return this.#writing(() => {
      const steps = stepsAtWork.get(this.#spec.dir);
      if (steps?.delete(this) && !wasCutOff) this.#files.endStep();
      if (steps?.size === 0) stepsAtWork.delete(this.#spec.dir);
      return this.#files.save(task);
    });
  }

  /**
   * Takes a last checkpoint, and removes the worktree if `decide` says so. Its branch goes with it
   * if that is still at `startCommit`. No step can open it until `onRemoved` has resolved.
   */
  close(
    startCommit: string,
    decide: (state: FinalState | undefined) => Promise<boolean>,
    onRemoved: (hasBranch: boolean) => Promise<void>,
  ): Promise<void> {
    return this.#writing(async () => {
      stepsAtWork.delete(this.#spec.dir);
      if (!await decide(this.#files.exists() ? await this.#files.survey() : undefined)) return;
      const { hasBranch } = await this.#files.remove(startCommit);
      await this.#marker.sync();
      await onRemoved(hasBranch);
    });
  }

  /** Does `work` alone, and under the marker. `isConfined` is for a worktree that must be rebuilt. */
  #writing<T>(work: () => Promise<T>, isConfined = false): Promise<T> {
    return this.#alone(async () => {
      await this.#mark(isConfined);
      const syncIfIdle = async () => stepsAtWork.has(this.#spec.dir) || await this.#marker.sync();
      const result = await work().catch(async (error: unknown) => {
        // If this fails too, the marker stays, and the first error says more.
        await syncIfIdle().catch(() => {});
        throw error;
      });
      await syncIfIdle();
      return result;
    });
  }

  async #mark(isConfined: boolean): Promise<void> {
    // The project has been moved, and must not be made again where it was.
    if (!statIfThere(dirname(dirname(this.#spec.dir)))) return;
    await this.#marker.set(this.#env, async () => {
      // Only a worker that is discarding its copy has no store to build from.
      if (this.#blobs !== NO_BLOBS) {
        await this.#files.build(this.#spec.checkpoint, isConfined, true);
      }
    });
  }

  #alone<T>(work: () => Promise<T>): Promise<T> {
    const { dir } = this.#spec;
    const done = (queues.get(dir) ?? Promise.resolve()).then(work);
    const end: Promise<unknown> = done.catch(() => {}).then(() =>
      queues.get(dir) === end && queues.delete(dir)
    );
    queues.set(dir, end);
    return done;
  }
}
