// One machine's copy of a task folder whose files are kept in the store.
//
// The store has a row for each file, with the revision that last changed it. A copy takes the rows
// after its own revision, and gives back only the files that differ from them. So agents on two
// machines can share a folder, and the later one wins only where both changed the same file.

import { basename } from "node:path";
import type { FileChange, FileEntry } from "../../protocol/requests/workers.ts";
import type { Blobs } from "./blobs.ts";
import { FileTree, isSameEntry } from "./file_tree.ts";

/** Begins the name of a folder that an upload is still arriving in. */
export const STAGING_PREFIX = ".staging-";
const STAGING = new RegExp(`^\\${STAGING_PREFIX}[0-9a-f]{16}$`);

/** One task folder in the store. */
export interface StoredFolder {
  blobs: Blobs;
  changesAfter(revision: number): Promise<{ revision: number; changes: FileChange[] }>;
}

export class TaskFolder {
  readonly #tree: FileTree;
  /** The store's files at `#revision`. */
  readonly #stored = new Map<string, FileEntry>();
  #revision = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(dir: string) {
    this.#tree = new FileTree(dir, (path) => STAGING.test(basename(path)));
  }

  /** 0 until it has taken or given any files. */
  get revision(): number {
    return this.#revision;
  }

  exists(): boolean {
    return this.#tree.exists();
  }

  /** Runs `work` when all earlier work on this folder is over. Call the other methods inside it. */
  alone<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#last.then(work);
    this.#last = done.catch(() => {});
    return done;
  }

  /** Takes what the store has that is new, unless its `newest` revision is known to be here. */
  async pull(store: StoredFolder, newest = Infinity): Promise<void> {
    if (!this.#tree.exists()) {
      this.#stored.clear();
      this.#revision = 0;
    }
    if (newest <= this.#revision) return;
    const { revision, changes } = await store.changesAfter(this.#revision);
    if (changes.length > 0) await this.#tree.apply(changes, store.blobs);
    this.noteStored(revision, changes);
  }

  noteStored(revision: number, changes: FileChange[]): void {
    for (const { name, entry } of changes) {
      if (entry) this.#stored.set(name, entry);
      else this.#stored.delete(name);
    }
    this.#revision = revision;
  }

  /** What has changed here, with its content stored. */
  async changes(blobs: Blobs): Promise<FileChange[]> {
    const changes = await this.#differences();
    return changes.length > 0 ? await this.#tree.store(changes, blobs) : [];
  }

  /** Makes the changes that another copy has had. */
  apply(changes: FileChange[], blobs: Blobs): Promise<void> {
    return this.#tree.apply(changes, blobs);
  }

  /** Undoes what has changed here, such as the work of a step whose lease was lost. */
  async revert(blobs: Blobs): Promise<void> {
    const changes = (await this.#differences())
      .map(({ name }) => ({ name, entry: this.#stored.get(name) }));
    if (changes.length > 0) await this.#tree.apply(changes, blobs);
  }

  /** A missing folder counts as no change, so that losing it deletes nothing from the store. */
  async #differences(): Promise<FileChange[]> {
    if (!this.#tree.exists()) return [];
    const present = await this.#tree.list();
    return [...new Set([...this.#stored.keys(), ...present.keys()])]
      .filter((name) => !isSameEntry(this.#stored.get(name), present.get(name)))
      .map((name) => ({ name, entry: present.get(name) }));
  }
}
