// The files that a worker keeps for the daemon's runs. All are copies, and go when their run ends.
//
//   .raymond/worktrees/NAME          as on a daemon
//   .raymond/worker/runs/RUN         the run's task folders, and a list of its worktrees
//   .raymond/worker/workflows/HASH   a workflow's files

import { basename, join } from "node:path";
import type { FileChange, SentReport } from "../../../protocol/requests/workers.ts";
import {
  namesIn,
  removeIfThere,
  replaceFile,
  replaceFileAndSync,
  statIfThere,
} from "../../base/files.ts";
import { sha256, systemRandom } from "../../base/ids.ts";
import { worktreesDirOf } from "../../base/pool.ts";
import { type Blobs, NO_BLOBS, readBlobs } from "../blobs.ts";
import { FileTree } from "../file_tree.ts";
import type { Paths } from "../places.ts";
import { type StoredFolder, TaskFolder } from "../task_folder.ts";
import { Worktree, type WorktreeSpec } from "../workspace/worktree.ts";
import type { SentLease } from "./wire.ts";

const RECORD = ".run.json";

export interface WorkerFolders {
  /** Where steps work, in a run that has no workspace. */
  workDir: string;
  /** The top of the clone. */
  rootDir: string;
  /** Its `.raymond`. */
  homeDir: string;
  /** Whether a daemon works in this clone too. The worktrees are then its to remove. */
  hasDaemon?(): boolean;
}

interface RunRecord {
  runId: string;
  worktrees: WorktreeSpec[];
}

interface HeldRun extends RunRecord {
  /** By owner, with the leases that use each. */
  tasks: Map<string, { folder: TaskFolder; leaseIds: Set<string>; hasSentChanges?: boolean }>;
  removal?: Promise<void>;
}

export class RunFolders {
  readonly #folders: WorkerFolders;
  readonly #env: Record<string, string>;
  readonly #runs = new Map<string, HeldRun>();

  constructor(folders: WorkerFolders, env: Record<string, string>) {
    this.#folders = folders;
    this.#env = env;
    removeIfThere(this.#path("workflows"));
    for (const name of namesIn(this.#path("runs"))) {
      const file = this.#path("runs", name, RECORD);
      if (!statIfThere(file)?.size) continue;
      const record: RunRecord = JSON.parse(Deno.readTextFileSync(file));
      this.#runs.set(record.runId, { ...record, tasks: new Map() });
    }
  }

  runIds(): string[] {
    return [...this.#runs.values()].filter(({ removal }) => !removal).map(({ runId }) => runId);
  }

  pathsOf({ job: { runId, workspace, tasks = [] }, workflowHash }: SentLease): Paths {
    const { workDir, rootDir } = this.#folders;
    return {
      folder: workDir,
      repository: rootDir,
      ...workspace && { worktree: join(worktreesDirOf(this.#folders), basename(workspace.branch)) },
      ...workflowHash && { workflow: this.#path("workflows", fileName(workflowHash)) },
      ...Object.fromEntries(
        tasks.map((owner) => [`task ${owner}`, this.#runPath(runId, fileName(owner))]),
      ),
    };
  }

  /** Brings here what the job needs, apart from its worktree. */
  async open(
    lease: SentLease,
    stored: (owner: string) => StoredFolder,
    blobs: Blobs,
  ): Promise<void> {
    const { leaseId, job, revisions, workflowHash } = lease;
    const paths = this.pathsOf(lease);
    await this.#runs.get(job.runId)?.removal;
    const run = this.#record(lease, paths);
    if (workflowHash) await fetchWorkflow(workflowHash, paths.workflow!, blobs);
    for (const [index, owner] of (job.tasks ?? []).entries()) {
      const task = run.tasks.get(owner) ??
        { folder: new TaskFolder(paths[`task ${owner}`]!), leaseIds: new Set<string>() };
      run.tasks.set(owner, task);
      await task.folder.alone(async () => {
        await task.folder.pull(stored(owner), task.hasSentChanges ? Infinity : revisions[index]);
        task.hasSentChanges = false;
        if (task.leaseIds.size === 0) await task.folder.revert(blobs);
        task.leaseIds.add(leaseId);
      });
    }
  }

  /** What has changed in the job's task folders, with its content stored. */
  async changes({ leaseId, job }: SentLease, blobs: Blobs): Promise<SentReport["tasks"]> {
    const changed: SentReport["tasks"] = [];
    for (const [owner, task] of this.#runs.get(job.runId)?.tasks ?? []) {
      if (!task.leaseIds.has(leaseId)) continue;
      const changes = await task.folder.alone(() => task.folder.changes(blobs));
      if (changes.length === 0) continue;
      task.hasSentChanges = true;
      changed.push({ owner, changes });
    }
    return changed;
  }

  close({ leaseId, job }: SentLease): void {
    for (const { leaseIds } of this.#runs.get(job.runId)?.tasks.values() ?? []) {
      leaseIds.delete(leaseId);
    }
  }

  /** For a run that has ended, and has no step here. */
  async remove(runId: string): Promise<void> {
    const run = this.#runs.get(runId);
    if (!run || run.removal) return;
    const removal = (async () => {
      for (const spec of this.#folders.hasDaemon?.() ? [] : run.worktrees) {
        await new Worktree(spec, NO_BLOBS, this.#env).discard();
      }
      removeIfThere(this.#runPath(runId));
    })().finally(() => this.#runs.delete(runId));
    run.removal = removal.catch(() => {});
    await removal;
  }

  async settled(): Promise<void> {
    await Promise.all([...this.#runs.values()].map(({ removal }) => removal));
  }

  /** Written before anything is made, so that a later process knows what to remove. */
  #record({ job: { runId, workspace } }: SentLease, paths: Paths): HeldRun {
    const run: HeldRun = this.#runs.get(runId) ?? { runId, worktrees: [], tasks: new Map() };
    this.#runs.set(runId, run);
    const file = this.#runPath(runId, RECORD);
    const isNew = workspace && !run.worktrees.some(({ dir }) => dir === paths.worktree);
    const worktrees = [...run.worktrees];
    if (isNew) {
      const { subfolder, base, branch } = workspace;
      const repository = paths.repository!;
      worktrees.push({ repository, subfolder, base, branch, dir: paths.worktree! });
    }
    if (isNew || !statIfThere(file)) {
      Deno.mkdirSync(this.#runPath(runId), { recursive: true, mode: 0o700 });
      // A power cut may leave a worktree's branch broken, and nothing else leads to it.
      const write = worktrees.length > 0 ? replaceFileAndSync : replaceFile;
      write(file, JSON.stringify({ runId, worktrees }));
      run.worktrees = worktrees;
    }
    return run;
  }

  #runPath(runId: string, ...names: string[]): string {
    return this.#path("runs", fileName(runId), ...names);
  }

  #path(...names: string[]): string {
    return join(this.#folders.homeDir, "worker", ...names);
  }
}

function fileName(id: string): string {
  return /^[a-z0-9][a-z0-9_-]{0,99}$/.test(id) ? id : sha256(id).slice(0, 32);
}

/** The folder is renamed into place, so one that is there is whole. */
async function fetchWorkflow(hash: string, dir: string, blobs: Blobs): Promise<void> {
  if (statIfThere(dir)) return;
  const [list] = await Array.fromAsync(readBlobs(blobs, [hash]));
  const draft = `${dir}.${systemRandom.hex(8)}`;
  try {
    await new FileTree(draft).apply(JSON.parse(String(list)) as FileChange[], blobs);
    if (!statIfThere(dir)) Deno.renameSync(draft, dir);
  } finally {
    removeIfThere(draft);
  }
}
