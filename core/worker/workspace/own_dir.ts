// Beside each worktree is a git directory of ray's own. It also holds what ray notes about the
// worktree, in a small file for each fact.

import { basename, dirname, join } from "node:path";
import {
  isAbsent,
  removeIfThere,
  replaceFile,
  replaceFileAndSync,
  statIfThere,
  syncFolder,
  textIfThere,
} from "../../base/files.ts";
import { bootId, syncFileSystems } from "../syncing.ts";
import { CheckpointRef } from "./checkpoints.ts";

type Note =
  /** The paths for which the worktree was last built or repaired. */
  | "ready"
  /** The newest checkpoint taken of it, whose objects this directory has. */
  | "last"
  /** That checkpoint's commit of the files. */
  | "files"
  /** The spec's `arrival` when the worktree was last found to be up to date. */
  | "arrival"
  /** The checkpoints of other worktrees whose branches have been looked for. */
  | "joined"
  /** There once the workspace's `setup` has succeeded. */
  | "is-set-up";

export class OwnDir {
  readonly path: string;
  readonly #marker: string;

  constructor(worktreeDir: string) {
    this.path = join(dirname(worktreeDir), ".checkpoints", basename(worktreeDir));
    this.#marker = `${this.path}.unsynced`;
  }

  read(note: Note): string | undefined {
    return textIfThere(join(this.path, note));
  }

  write(note: Note, text: string): void {
    replaceFile(join(this.path, note), text);
  }

  lastTaken(): CheckpointRef | undefined {
    const text = this.read("last");
    return text ? CheckpointRef.parse(JSON.parse(text)) : undefined;
  }

  noteTaken(checkpoint: CheckpointRef, files: string): void {
    this.write("files", files);
    this.write("last", JSON.stringify(checkpoint));
  }

  async remove(): Promise<void> {
    await Deno.remove(this.path, { recursive: true }).catch((error: unknown) => {
      if (!isAbsent(error)) throw error;
    });
  }

  /**
   * Neither git nor a step syncs what it writes. So from before any work on the worktree until
   * `sync`, a marker holds the machine's boot id. If an earlier boot left one, writes may have been
   * lost, and `recover` is called first.
   */
  async markUnsynced(recover: () => Promise<void>): Promise<void> {
    const boot = await bootId();
    const marked = textIfThere(this.#marker);
    if (marked === boot) return;
    if (marked !== undefined) await recover();
    Deno.mkdirSync(dirname(this.#marker), { recursive: true, mode: 0o700 });
    replaceFileAndSync(this.#marker, boot);
  }

  isUnsynced(): boolean {
    return statIfThere(this.#marker) !== undefined;
  }

  /** Puts the work on disk, in the user's repository too, and removes the marker. */
  async sync(repository: string): Promise<void> {
    if (!this.isUnsynced()) return;
    await syncFileSystems(this.#marker, repository);
    removeIfThere(this.#marker);
    syncFolder(dirname(this.#marker));
  }
}
