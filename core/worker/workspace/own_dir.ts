// Beside each worktree is a git directory of ray's own. It also holds what ray notes about the
// worktree, in a small file for each fact.

import { basename, dirname, join } from "node:path";
import { isAbsent, replaceFile, textIfThere } from "../../base/files.ts";
import { CheckpointRef } from "./checkpoints.ts";

/** The folder among the worktrees that holds these directories. */
export const OWN_DIRS = ".checkpoints";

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
  /** How many steps have begun in it and not ended by themselves, since its locks were cleared. */
  | "open-steps"
  /** There once the workspace's `setup` has succeeded. */
  | "is-set-up";

export class OwnDir {
  readonly path: string;

  constructor(worktreeDir: string) {
    this.path = join(dirname(worktreeDir), OWN_DIRS, basename(worktreeDir));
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
}
