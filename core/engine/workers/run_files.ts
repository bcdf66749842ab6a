// The daemon's side of the files that follow an agent to another machine.
//
// Whatever changes a task folder does so on the daemon's disk: a local step, an ask's upload, or a
// worker's report. From there the changes go to the store, and so to any other machine:
// a worker, or the daemon that leads next.

import { basename, dirname, join } from "node:path";
import type { FileChange } from "../../../protocol/requests/workers.ts";
import type { Actor } from "../../base/actor.ts";
import { BoundedCache } from "../../base/bounded_cache.ts";
import { RaylineError } from "../../base/errors.ts";
import { isInside, statIfThere, textIfThere } from "../../base/files.ts";
import { sha256 } from "../../base/ids.ts";
import { taskRevisionsDirOf } from "../../base/pool.ts";
import { BlobWriter, hashOfBlob } from "../../worker/blobs.ts";
import { FileTree } from "../../worker/file_tree.ts";
import { watchForChanges } from "../../worker/syncing.ts";
import { TaskFolder } from "../../worker/task_folder.ts";
import type { JobAtDaemon } from "../../worker/work_source.ts";
import { blobsOf } from "../blobs.ts";
import type { Engine, Tx } from "../engine.ts";
import type { StoredTaskFolder } from "../form.ts";

const MAX_REMEMBERED_FOLDERS = 4096;

export type Commit = (decide: (tx: Tx) => void, by: Actor) => Promise<void>;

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

  /** Syncs each of the job's task folders with the store, in both directions. */
  async sync(at: JobAtDaemon, signal: AbortSignal): Promise<void> {
    for (const owner of at.job.tasks ?? []) await this.syncFolder(folderOf(at, owner), signal);
  }

  /** With a `signal`, these methods wait while the store is full or locked. */
  syncFolder(key: StoredTaskFolder, signal?: AbortSignal): Promise<void> {
    return this.#inFolder(key, signal, (folder) => this.#push(key, folder, signal));
  }

  /** Gives this machine's copy what it lacks. */
  fetch(key: StoredTaskFolder): Promise<void> {
    return this.#inFolder(key, undefined, () => Promise.resolve());
  }

  /** Runs `work` alone in the folder. Its `commit` stores the folder's changes with a command's. */
  change(key: StoredTaskFolder, work: (commit: Commit) => Promise<void>): Promise<void> {
    return this.#inFolder(
      key,
      undefined,
      (folder) => work((decide, by) => this.#push(key, folder, undefined, { decide, by })),
    );
  }

  /** Makes a worker's changes to one of the job's task folders. */
  apply(at: JobAtDaemon, owner: string, changes: FileChange[], signal: AbortSignal): Promise<void> {
    const key = folderOf(at, owner);
    return this.#inFolder(key, signal, async (folder) => {
      // A fork or a backup reads this copy as it is, also after a power cut.
      const sync = watchForChanges(key.dir);
      await folder.apply(changes, this.#blobs(key.runId, signal));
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
    key: StoredTaskFolder,
    signal: AbortSignal | undefined,
    work: (folder: TaskFolder) => Promise<void>,
  ): Promise<void> {
    const { runId, dir } = key;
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
      await this.#pull(key, folder, signal);
      await work(folder);
    });
  }

  async #pull(key: StoredTaskFolder, folder: TaskFolder, signal?: AbortSignal): Promise<void> {
    const { runId, owner, dir } = key;
    const newest = this.#engine.store.taskFiles.newest.one(key).revision;
    if (newest === 0 || (newest === folder.revision && folder.exists())) return;
    // An earlier process brought it up to date, so what differs is a step's work or a person's.
    if (this.#isNoted(key, newest)) {
      return folder.noteStored(newest, this.changesAfter(runId, owner, 0).changes);
    }
    const sync = watchForChanges(dir);
    await folder.pull({
      blobs: this.#blobs(runId, signal),
      changesAfter: (revision) => Promise.resolve(this.changesAfter(runId, owner, revision)),
    });
    await sync();
    this.#note(key, folder.revision);
  }

  async #push(
    key: StoredTaskFolder,
    folder: TaskFolder,
    signal: AbortSignal | undefined,
    together?: { decide(tx: Tx): void; by: Actor },
  ): Promise<void> {
    const changes = await folder.changes(this.#blobs(key.runId, signal));
    if (changes.length === 0 && !together) return;
    const revision = await this.#command(signal)((tx) => {
      together?.decide(tx);
      return changes.length > 0 ? tx.store.taskFiles.addRevision(key, changes) : folder.revision;
    }, together?.by);
    folder.noteStored(revision, changes);
    this.#note(key, revision);
  }

  /** Notes on disk that the copy has that revision. Without a note, the store's files replace its own. */
  #note(key: StoredTaskFolder, revision: number): void {
    const { file, text } = this.#noteFor(key, revision);
    try {
      Deno.mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      Deno.writeTextFileSync(file, text);
    } catch (error) {
      this.#engine.report(error);
    }
  }

  #isNoted(key: StoredTaskFolder, revision: number): boolean {
    const { file, text } = this.#noteFor(key, revision);
    return textIfThere(file) === text;
  }

  /** The text names the inode, so that it does not hold for a folder that has replaced this one. */
  #noteFor({ runId, owner, dir }: StoredTaskFolder, revision: number) {
    const { ino, birthtime } = statIfThere(dir) ?? {};
    return {
      file: join(taskRevisionsDirOf(this.#engine.store.paths, runId), sha256(owner)),
      text: [revision, ino, birthtime?.getTime()].join(),
    };
  }

  #command(signal: AbortSignal | undefined): Engine["command"] {
    const engine = this.#engine;
    return signal ? (decide, by) => engine.commandWithRetry(decide, signal, by) : engine.command;
  }

  #blobs(runId: string, signal: AbortSignal | undefined) {
    return blobsOf(this.#engine.store, runId, this.#command(signal));
  }
}

function folderOf({ job, site }: JobAtDaemon, owner: string): StoredTaskFolder {
  return { runId: job.runId, owner, dir: site.paths[`task ${owner}`]! };
}
