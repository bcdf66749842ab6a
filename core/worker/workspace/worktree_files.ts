// Between a worktree's files and its checkpoints: building it from one, and taking the next.
// `Worktree` makes these calls, one at a time and under the marker of power_cut.ts.

import { basename, dirname, join } from "node:path";
import { explain, RaylineError } from "../../base/errors.ts";
import { isInside, removeIfThere, statIfThere } from "../../base/files.ts";
import { sha256 } from "../../base/ids.ts";
import { type Blobs, BlobWriter } from "../blobs.ts";
import {
  type Checkpoint,
  type CheckpointRef,
  checkpointVariables,
  follows,
  loadCheckpoint,
  MAX_CHECKPOINT_BYTES,
  writePacks,
} from "./checkpoints.ts";
import { callGit, type GitVariables, staleSuffix } from "./git.ts";
import { OwnDir } from "./own_dir.ts";
import type { FinalState, SavedBranch, SavedFiles, TaskFiles, WorktreeSpec } from "./worktree.ts";

export class WorktreeFiles {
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

  /** Makes them what a step starts from. If they are that already, this starts no process. */
  async prepare(isConfined: boolean): Promise<void> {
    let { checkpoint } = this.#spec;
    await this.#catchUp();
    await this.#setAsideIfOutdated();
    // A run that began unconfined has a linked worktree, in which a confined step cannot commit.
    if (isConfined && statIfThere(join(this.#spec.dir, ".git"))?.isFile) {
      const state = await this.survey();
      if (state.mustStay) throw new Error(`Cannot confine ${this.#spec.dir}: ${state.mustStay}`);
      checkpoint = state.checkpoint;
      await this.#git(["remove"]);
    }
    if (!this.#isReady()) await this.build(checkpoint, isConfined);
    this.#noteArrival();
  }

  /** A git that is killed leaves its locks, and every later one fails on them. */
  async beginStep(isAlone: boolean): Promise<void> {
    const open = Number(this.#own.read("open-steps") ?? 0);
    if (isAlone && open > 0) await this.#git(["drop_locks"]);
    this.#own.write("open-steps", String(isAlone ? 1 : open + 1));
  }

  /** For a step that was not cut off. */
  endStep(): void {
    const open = Number(this.#own.read("open-steps") ?? 0);
    if (open > 0) this.#own.write("open-steps", String(open - 1));
  }

  /** Calls `setUp` unless it has succeeded since they were built. */
  async setUpOnce(setUp: () => Promise<void>): Promise<void> {
    if (this.#own.read("is-set-up") !== undefined) return;
    await setUp();
    this.#own.write("is-set-up", "");
  }

  /** Makes them what they are on the machine where the steps ran. */
  async fetch(): Promise<void> {
    await this.#catchUp();
    if (!this.#isReady() && this.#spec.checkpoint) await this.build(this.#spec.checkpoint);
    this.#noteArrival();
  }

  /** Removes them, or sets them aside if they hold what no checkpoint does. */
  async discard(): Promise<void> {
    if (this.exists() && !await this.#isUntouched()) await this.#setAside();
    await this.remove(this.#spec.base);
  }

  /** The branch goes too if it is still at `startCommit`. */
  async remove(startCommit: string): Promise<{ hasBranch: boolean }> {
    const { has_branch } = await this.#git(["remove", startCommit]);
    return { hasBranch: has_branch !== undefined };
  }

  async survey(): Promise<FinalState> {
    try {
      const { checkpoint } = await this.save();
      const found = await this.#git(["survey_work"], await this.#describe(checkpoint));
      const mustStay = found.unsaved
        ? `no checkpoint can hold its ${found.unsaved}`
        : found.is_locked && "git worktree lock has locked it";
      return { checkpoint, isUncommitted: found.is_uncommitted !== undefined, mustStay };
    } catch (error) {
      return { isUncommitted: true, mustStay: explain(error) };
    }
  }

  async save(task?: TaskFiles): Promise<SavedFiles> {
    const last = await this.#newest();
    if (!this.exists()) return { checkpoint: last, taskCommit: task?.commit };
    if (!this.#isReady()) await this.build(last);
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
      await this.build(last);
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
  async build(
    checkpoint: CheckpointRef | undefined,
    isConfined = false,
    mayBranchBeStale = this.#spec.arrival !== undefined,
  ): Promise<void> {
    const { dir, subfolder } = this.#spec;
    if (this.exists()) checkpoint = await this.#newest();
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

  async restoreTaskFolder(task: TaskFiles): Promise<void> {
    const variables = this.#taskVariables(task);
    if (!variables?.last_task) return;
    // The index comes last, so without it the folder may be incomplete.
    if (!statIfThere(task.folder)) removeIfThere(variables.task_index);
    if (statIfThere(variables.task_index)) return;
    Deno.mkdirSync(task.folder, { recursive: true, mode: 0o700 });
    await this.#git(["restore_task_folder"], variables);
  }

  /** A fork, or a backup in a new clone, lacks the branches of the child agents that have ended. */
  async restoreBranches(
    joined: SavedBranch[],
    fetchOther: (spec: WorktreeSpec) => Promise<void>,
  ): Promise<void> {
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
        await fetchOther({ ...this.#spec, ...other, dir });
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
    if (arrival === undefined || !this.exists()) return;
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
    if (isNew && this.exists()) this.#own.write("arrival", String(arrival));
  }

  /** A restored backup can be ahead of a worktree that was left in its project. */
  async #setAsideIfOutdated(): Promise<void> {
    const { dir, checkpoint } = this.#spec;
    const taken = this.#own.lastTaken();
    if (!taken || taken.sequence >= (checkpoint?.sequence ?? 0) || !this.exists()) return;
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

  exists(): boolean {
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
}
