// The daemon's side of the files that follow an agent to another machine.
//
// Whatever changes a task folder does so on the daemon's disk: a local step, an ask's upload, or a
// worker's report. From there the changes go to the store, and so to any other machine.

import { basename } from "node:path";
import type { FileChange } from "../../../protocol/requests/workers.ts";
import { BoundedCache } from "../../base/bounded_cache.ts";
import { RaylineError } from "../../base/errors.ts";
import { isInside, statIfThere } from "../../base/files.ts";
import { BlobWriter, hashOfBlob } from "../../worker/blobs.ts";
import { FileTree } from "../../worker/file_tree.ts";
import { watchForChanges } from "../../worker/syncing.ts";
import { TaskFolder } from "../../worker/task_folder.ts";
import type { JobAtDaemon } from "../../worker/work_source.ts";
import { blobsOf } from "../blobs.ts";
import type { Engine } from "../engine.ts";

const MAX_REMEMBERED_FOLDERS = 4096;

export class RunFiles {
  readonly #engine: Engine;
  readonly #secrets: () => string[];
  readonly #tasks = new BoundedCache<TaskFolder>(MAX_REMEMBERED_FOLDERS);
  readonly #workflows = new BoundedCache<FileTree>(MAX_REMEMBERED_FOLDERS);

  /** `secrets` gives the paths that must never leave this machine. */
  constructor(engine: Engine, secrets: () => string[]) {
    this.#engine = engine;
    this.#secrets = secrets;
  }

  /** Brings each of the job's task folders and the store level with each other. */
  async sync(at: JobAtDaemon, signal: AbortSignal): Promise<void> {
    const { store } = this.#engine;
    const { runId, tasks = [] } = at.job;
    for (const owner of tasks) {
      await this.#inFolder(at, owner, signal, async (folder) => {
        const changes = await folder.changes(this.#blobs(runId, signal));
        if (changes.length === 0) return;
        const revision = await this.#engine.commandWithRetry(() => {
          const revision = store.taskFiles.newest.one({ runId, owner }).revision + 1;
          for (const change of changes) {
            store.taskFiles.set.run({ runId, owner, revision, ...change });
          }
          return revision;
        }, signal);
        folder.noteStored(revision, changes);
      });
    }
  }

  /** Makes a worker's changes to one of the job's task folders. */
  apply(at: JobAtDaemon, owner: string, changes: FileChange[], signal: AbortSignal): Promise<void> {
    const blobs = this.#blobs(at.job.runId, signal);
    return this.#inFolder(at, owner, signal, async (folder) => {
      // A fork or a backup reads this copy as it is, also after a power cut.
      const sync = watchForChanges(at.site.paths[`task ${owner}`]!);
      await folder.apply(changes, blobs);
      await sync();
    });
  }

  changesAfter(runId: string, owner: string, revision: number) {
    const { newest, after } = this.#engine.store.taskFiles;
    return { ...newest.one({ runId, owner }), changes: after.all({ runId, owner, revision }) };
  }

  /** Stores the files beside the job's script as they are now, and gives the hash of their list. */
  async storeWorkflow(
    { job, site }: JobAtDaemon,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const dir = site.paths.workflow;
    if (dir === undefined) return undefined;
    // A workflow may be at the top of a project, beside its .env and its .git.
    const isSkipped = (path: string) =>
      basename(path).startsWith(".") || this.#secrets().includes(path);
    const tree = this.#workflows.get(dir, () => new FileTree(dir, isSkipped));
    const files = [...await tree.list()].map(([name, entry]) => ({ name, entry }));
    const blobs = this.#blobs(job.runId, signal);
    const hash = hashOfBlob(JSON.stringify(files));
    if ((await blobs.missing([hash])).length === 0) return hash;
    const writer = new BlobWriter(blobs);
    const stored = await writer.add(JSON.stringify(await tree.store(files, blobs)));
    await writer.flush();
    return stored;
  }

  #inFolder(
    { job: { runId }, site }: JobAtDaemon,
    owner: string,
    signal: AbortSignal,
    work: (folder: TaskFolder) => Promise<void>,
  ): Promise<void> {
    const dir = site.paths[`task ${owner}`]!;
    const folder = this.#tasks.get(`${runId}\0${dir}`, () => new TaskFolder(dir));
    return folder.alone(async () => {
      const { store } = this.#engine;
      if (!store.runs.byId.get({ id: runId })) return;
      store.paths.checkNotMoved();
      if (this.#secrets().some((path) => isInside(path, dir) && statIfThere(path))) {
        throw new RaylineError({
          code: "bad_config",
          message: `The task folder ${dir} holds the daemon's own files, so no worker may have it`,
          hint: "Change task_folder_pattern",
        });
      }
      await folder.pull({
        blobs: this.#blobs(runId, signal),
        changesAfter: (revision) => Promise.resolve(this.changesAfter(runId, owner, revision)),
      });
      await work(folder);
    });
  }

  #blobs(runId: string, signal: AbortSignal) {
    const engine = this.#engine;
    return blobsOf(engine.store, runId, (write) => engine.commandWithRetry(write, signal));
  }
}
