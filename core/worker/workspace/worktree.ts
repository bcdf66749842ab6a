// A run's worktree on this machine: built from a checkpoint, checkpointed, and removed.
//
// The store is the truth, and the folder a copy that can be made again. If a power cut may have
// lost writes to it, it is set aside and built again.

import { basename, dirname, join } from "node:path";
import { explain, RaylineError } from "../../base/errors.ts";
import { isInside, removeIfThere, statIfThere } from "../../base/files.ts";
import { sha256, systemRandom } from "../../base/ids.ts";
import { type Blobs, BlobWriter, NO_BLOBS } from "../blobs.ts";
import {
  type Checkpoint,
  type CheckpointRef,
  checkpointVariables,
  follows,
  loadCheckpoint,
  MAX_CHECKPOINT_BYTES,
  writePacks,
} from "./checkpoints.ts";
import { callGit, type GitVariables, type Repository } from "./git.ts";
import { OwnDir } from "./own_dir.ts";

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
  readonly #own: OwnDir;

  constructor(spec: WorktreeSpec, blobs: Blobs, env: Record<string, string | undefined>) {
    this.#spec = spec;
    this.#blobs = blobs;
    this.#env = env;
    this.#own = new OwnDir(spec.dir);
  }

  /** Makes it ready for a step. For one that is there already, this starts no process. */
  open(
    step: { task: TaskFiles; joined: SavedBranch[]; isConfined: boolean; signal: AbortSignal },
    setUp: () => Promise<void>,
  ): Promise<void> {
    const { task, joined, isConfined, signal } = step;
    return this.#writing(async () => {
      signal.throwIfAborted();
      let { checkpoint } = this.#spec;
      await this.#catchUp();
      await this.#setAsideIfOutdated();
      // A run that began unconfined has a linked worktree, in which a confined step cannot commit.
      if (isConfined && statIfThere(join(this.#spec.dir, ".git"))?.isFile) {
        const state = await this.#survey();
        if (state.mustStay) throw new Error(`Cannot confine ${this.#spec.dir}: ${state.mustStay}`);
        checkpoint = state.checkpoint;
        await this.#git(["remove"]);
      }
      if (!this.#isReady()) await this.#build(checkpoint, isConfined);
      this.#noteArrival();
      await this.#restoreTaskFolder(task);
      await this.#restoreBranches(joined);
      if (this.#own.read("is-set-up") === undefined) {
        await setUp();
        this.#own.write("is-set-up", "");
      }
      const { dir } = this.#spec;
      stepsAtWork.set(dir, (stepsAtWork.get(dir) ?? new Set()).add(this));
    }, isConfined);
  }

  /** For a worktree whose steps ran on another machine: makes it and its branch what they are there. */
  fetch(): Promise<void> {
    return this.#writing(async () => {
      await this.#catchUp();
      if (!this.#isReady() && this.#spec.checkpoint) await this.#build(this.#spec.checkpoint);
      this.#noteArrival();
    });
  }

  /** Removes a worker's copy, or sets it aside if it holds what no checkpoint does. */
  discard(): Promise<void> {
    return this.#writing(async () => {
      stepsAtWork.delete(this.#spec.dir);
      if (this.#exists() && !await this.#isUntouched()) await this.#setAside();
      await this.#git(["remove", this.#spec.base]);
    });
  }

  /** Takes a checkpoint. If nothing has changed, it stores nothing and gives the last one. */
  save(task: TaskFiles): Promise<SavedFiles> {
    return this.#writing(() => {
      const steps = stepsAtWork.get(this.#spec.dir);
      if (steps?.delete(this) && steps.size === 0) stepsAtWork.delete(this.#spec.dir);
      return this.#save(task);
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
      if (!await decide(this.#exists() ? await this.#survey() : undefined)) return;
      const { has_branch } = await this.#git(["remove", startCommit]);
      await this.#sync();
      await onRemoved(has_branch !== undefined);
    });
  }

  async #survey(): Promise<FinalState> {
    try {
      const { checkpoint } = await this.#save();
      const found = await this.#git(["survey_work"], await this.#describe(checkpoint));
      const mustStay = found.unsaved
        ? `no checkpoint can hold its ${found.unsaved}`
        : found.is_locked && "git worktree lock has locked it";
      return { checkpoint, isUncommitted: found.is_uncommitted !== undefined, mustStay };
    } catch (error) {
      return { isUncommitted: true, mustStay: explain(error) };
    }
  }

  async #save(task?: TaskFiles): Promise<SavedFiles> {
    const last = await this.#newest();
    if (!this.#exists()) return { checkpoint: last, taskCommit: task?.commit };
    if (!this.#isReady()) await this.#build(last);
    const before = await this.#describe(last);
    const call = () =>
      this.#git(["save"], {
        ...before,
        ...task && this.#taskVariables(task),
        max_bytes: MAX_CHECKPOINT_BYTES,
      });
    const now = await call().catch(async (error: unknown) => {
      if (error instanceof RaylineError) throw error;
      // `git gc` may have dropped an object that we had only borrowed. The store has them all.
      await this.#build(last);
      return await call();
    });
    const taskCommit = now.task;
    const packFile = join(this.#own.path, "new.pack");
    const hasPack = statIfThere(packFile) !== undefined;
    if (!hasPack && now.head_ref === before.last_head_ref && !before.is_copy) {
      return { checkpoint: last, taskCommit };
    }

    const writer = new BlobWriter(this.#blobs);
    const made: Checkpoint = {
      branch: this.#spec.branch,
      tip: now.tip!,
      head: now.head!,
      headRef: now.head_ref,
      files: now.files!,
      index: now.index!,
      operation: now.operation,
      needs: now.needs,
      previous: last?.hash,
      pack: hasPack ? await writer.addStream((await Deno.open(packFile)).readable) : [],
    };
    const hash = await writer.add(JSON.stringify(made));
    await writer.flush();
    const checkpoint = { hash, sequence: (last?.sequence ?? 0) + 1, head: made.head };
    this.#own.noteTaken(checkpoint, made.files);
    return { checkpoint, taskCommit };
  }

  /** Builds it from `checkpoint` if it is missing, and otherwise repairs what is around its files. */
  async #build(
    checkpoint: CheckpointRef | undefined,
    isConfined = false,
    mayBranchBeStale = this.#spec.arrival !== undefined,
  ): Promise<void> {
    const { dir, subfolder } = this.#spec;
    if (this.#exists()) checkpoint = await this.#newest();
    else await this.#own.remove();
    Deno.mkdirSync(this.#own.path, { recursive: true, mode: 0o700 });
    // `--state-dir` may have put this folder where the user's git would list it.
    Deno.writeTextFileSync(join(dirname(dir), ".gitignore"), "*\n");
    if (checkpoint) {
      await writePacks(this.#blobs, checkpoint.hash, join(this.#own.path, "incoming"));
    }
    this.#own.write("joined", "");
    const described = await this.#describe(checkpoint);
    await this.#git(["build"], {
      ...described,
      subfolder,
      is_confined: isConfined,
      stale_suffix: mayBranchBeStale && staleSuffix(),
    });
    if (checkpoint) this.#own.noteTaken(checkpoint, String(described.last_files));
    this.#own.write("ready", this.#paths());
  }

  async #restoreTaskFolder(task: TaskFiles): Promise<void> {
    const variables = this.#taskVariables(task);
    if (!variables?.last_task) return;
    // The index comes last, so without it the folder may be incomplete.
    if (!statIfThere(task.folder)) removeIfThere(variables.task_index);
    if (statIfThere(variables.task_index)) return;
    Deno.mkdirSync(task.folder, { recursive: true, mode: 0o700 });
    await this.#git(["restore_task_folder"], variables);
  }

  /** A fork, or a backup in a new clone, lacks the branches of the child agents that have ended. */
  async #restoreBranches(joined: SavedBranch[]): Promise<void> {
    const seen = this.#own.read("joined") ?? "";
    const unseen = joined.filter(({ checkpoint }) => !seen.includes(checkpoint.hash));
    if (unseen.length === 0) return;
    const tips = await this.#git(["list_tips", ...unseen.map(({ branch }) => branch)]);
    for (const other of unseen) {
      const { branch, checkpoint, arrival } = other;
      if (tips[branch] && arrival === undefined) continue;
      // A child that went on at another machine may have left its worktree and branch behind here.
      const dir = join(dirname(this.#spec.dir), basename(branch));
      if (arrival !== undefined && statIfThere(dir)) {
        await new Worktree({ ...this.#spec, ...other, dir }, this.#blobs, this.#env).fetch();
        continue;
      }
      const { tip } = await loadCheckpoint(this.#blobs, checkpoint.hash);
      if (tips[branch] === tip) continue;
      await writePacks(this.#blobs, checkpoint.hash, join(this.#own.path, "incoming"));
      await this.#git(["restore_branch"], {
        branch,
        last_tip: tip,
        stale_suffix: arrival && staleSuffix(),
      });
    }
    this.#own.write("joined", joined.map(({ checkpoint }) => checkpoint.hash).join("\n"));
  }

  /** If the agent has been elsewhere, its worktree here is brought up to date or else set aside. */
  async #catchUp(): Promise<void> {
    const { dir, checkpoint, arrival, subfolder } = this.#spec;
    if (arrival === undefined || !this.#exists()) return;
    const taken = this.#own.lastTaken();
    const isBehind = (taken?.sequence ?? 0) < (checkpoint?.sequence ?? 0);
    if (!isBehind && this.#own.read("arrival") === String(arrival)) return;
    const isInChain = !taken || await follows(this.#blobs, checkpoint?.hash, taken.hash);
    if (!isInChain || !await this.#isUntouched()) return await this.#setAside();
    if (!checkpoint || checkpoint.hash === taken?.hash) return;

    // Some of our objects are borrowed from a confined step's git directory, which is made anew.
    const isConfined = statIfThere(join(dir, ".git"))?.isDirectory;
    const incoming = join(this.#own.path, "incoming");
    await writePacks(this.#blobs, checkpoint.hash, incoming, isConfined ? undefined : taken?.hash);
    const [left, next] = [await this.#describe(taken), await this.#describe(checkpoint)];
    this.#own.write("ready", "");
    await this.#git(["catch_up"], {
      ...next,
      subfolder,
      left_tip: left.last_tip,
      is_confined: isConfined,
    });
    this.#own.noteTaken(checkpoint, String(next.last_files));
    this.#own.write("joined", "");
    this.#own.write("ready", this.#paths());
  }

  async #isUntouched(): Promise<boolean> {
    if (!this.#isReady()) return false;
    const { base } = this.#spec;
    const last = {
      last_head: this.#own.lastTaken()?.head ?? base,
      last_files: this.#own.read("files") ?? base,
    };
    return (await this.#git(["check_untouched"], last)).is_untouched !== undefined;
  }

  async #setAside(): Promise<void> {
    await this.#git(["set_aside", staleSuffix()]);
  }

  #noteArrival(): void {
    const { arrival } = this.#spec;
    const isNew = arrival !== undefined && this.#own.read("arrival") !== String(arrival);
    if (isNew && this.#exists()) this.#own.write("arrival", String(arrival));
  }

  /** A restored backup can be ahead of a worktree that was left in its project. */
  async #setAsideIfOutdated(): Promise<void> {
    const { dir, checkpoint } = this.#spec;
    const taken = this.#own.lastTaken();
    if (!taken || taken.sequence >= (checkpoint?.sequence ?? 0) || !this.#exists()) return;
    await Deno.rename(dir, `${dir}.outdated-${taken.hash.slice(0, 8)}`);
  }

  /** Another agent may have taken a checkpoint since this one's job was made. */
  async #newest(): Promise<CheckpointRef | undefined> {
    const { checkpoint } = this.#spec;
    const taken = this.#own.lastTaken();
    if (!taken || taken.sequence <= (checkpoint?.sequence ?? 0)) return checkpoint;
    return (await this.#blobs.missing([taken.hash])).length === 0 ? taken : checkpoint;
  }

  #describe(checkpoint: CheckpointRef | undefined): Promise<GitVariables> {
    return checkpointVariables(this.#blobs, this.#spec, checkpoint);
  }

  /** Unset for a task folder that holds the worktrees themselves. */
  #taskVariables({ folder, commit }: TaskFiles) {
    if (isInside(this.#spec.dir, folder)) return undefined;
    const index = join(this.#own.path, `task-${sha256(folder).slice(0, 16)}`);
    return { task_folder: folder, task_index: index, last_task: commit };
  }

  #exists(): boolean {
    return statIfThere(this.#spec.dir) !== undefined;
  }

  #isReady(): boolean {
    const link = join(this.#spec.dir, ".git");
    const info = statIfThere(link);
    if (!info || this.#own.read("ready") !== this.#paths()) return false;
    if (info.isDirectory) return true;
    // The repository may have been cloned anew, or `git worktree prune` may have run in a move.
    const path = Deno.readTextFileSync(link).slice("gitdir: ".length).trimEnd();
    const mayLook = Deno.permissions.querySync({ name: "read", path }).state === "granted";
    return !mayLook || statIfThere(path) !== undefined;
  }

  #paths(): string {
    return JSON.stringify([this.#spec.repository, this.#spec.dir]);
  }

  #git(call: string[], more?: GitVariables): ReturnType<typeof callGit> {
    const { repository, dir, branch, base } = this.#spec;
    const variables = { repository, tree: dir, own: this.#own.path, branch, base, ...more };
    return callGit(this.#env, call, variables);
  }

  /** Does `work` alone, and under the marker. `isConfined` is for a worktree that must be rebuilt. */
  #writing<T>(work: () => Promise<T>, isConfined = false): Promise<T> {
    return this.#alone(async () => {
      await this.#mark(isConfined);
      const syncIfIdle = async () => stepsAtWork.has(this.#spec.dir) || await this.#sync();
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
    await this.#own.markUnsynced(async () => {
      await this.#git(["drop_after_power_cut", staleSuffix()]);
      // Only a worker that is discarding its copy has no store to build from.
      if (this.#blobs !== NO_BLOBS) await this.#build(this.#spec.checkpoint, isConfined, true);
    });
  }

  #sync(): Promise<void> {
    return this.#own.sync(this.#spec.repository);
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

function staleSuffix(): string {
  return `.outdated-${systemRandom.hex(8)}`;
}
