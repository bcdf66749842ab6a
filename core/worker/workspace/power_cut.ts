// Neither git nor a step syncs what it writes. So from before any work on a worktree until that
// work is synced, a marker beside it holds the machine's boot id. If an earlier boot has left one,
// writes may have been lost, in the user's repository too.

import { basename, dirname, join } from "node:path";
import { z } from "zod";
import {
  isAbsent,
  namesIn,
  removeIfThere,
  replaceFileAndSync,
  statIfThere,
  syncFolder,
  textIfThere,
} from "../../base/files.ts";
import { syncFileSystems, thisBoot } from "../syncing.ts";
import { callGit, staleSuffix } from "./git.ts";
import { OWN_DIRS, OwnDir } from "./own_dir.ts";

const SUFFIX = ".unsynced";

/** It has all that mending needs, so that takes neither the store nor a job. */
const Marked = z.object({
  host: z.string(),
  boot: z.string(),
  /** The boot in which a start-up has cleared away the damage. */
  mendedInBoot: z.string().optional(),
  repository: z.string(),
  dir: z.string(),
  branch: z.string(),
  base: z.string(),
});
type Marked = z.infer<typeof Marked>;
type MarkedWorktree = Pick<Marked, "repository" | "dir" | "branch" | "base">;
type Env = Record<string, string | undefined>;

export class UnsyncedMarker {
  readonly #worktree: MarkedWorktree;
  readonly #path: string;

  constructor({ repository, dir, branch, base }: MarkedWorktree) {
    this.#worktree = { repository, dir, branch, base };
    this.#path = new OwnDir(dir).path + SUFFIX;
  }

  isSet(): boolean {
    return statIfThere(this.#path) !== undefined;
  }

  /** If an earlier boot has left it set, the worktree is set aside and `rebuild` is called first. */
  async set(env: Env, rebuild: () => Promise<void>): Promise<void> {
    const { host, boot } = await thisBoot();
    const marked = readMarker(this.#path);
    if (marked?.boot === boot) return;
    using file = marked && openMarker(this.#path);
    // This keeps a `ray` that is starting from setting aside what is about to be built again.
    await file?.lock(true);
    if (marked) {
      await dropDamaged(env, this.#worktree);
      await rebuild();
    }
    Deno.mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    replaceFileAndSync(this.#path, JSON.stringify({ host, boot, ...this.#worktree }));
  }

  /** Puts the work on disk, in the user's repository too, and removes the marker. */
  async sync(): Promise<void> {
    if (!this.isSet()) return;
    await syncFileSystems(this.#path, this.#worktree.repository);
    removeIfThere(this.#path);
    syncFolder(dirname(this.#path));
  }
}

/**
 * For start-up. A broken ref makes the user's own git fail, and its worktree may not be used again
 * for weeks. The markers stay, so that each worktree's next use builds it again. Each is
 * acted on once in a boot, since the user may be at work in the repository at any later start-up.
 */
export async function mendAfterPowerCut(
  worktreesDir: string,
  env: Env,
  report: (error: unknown) => void,
): Promise<void> {
  async function mend(name: string): Promise<void> {
    const path = join(worktreesDir, OWN_DIRS, name);
    const { host, boot } = await thisBoot();
    using file = openMarker(path);
    // Whoever has the lock is mending it.
    if (!file?.tryLockSync(true)) return;
    const marked = readMarker(path);
    // Otherwise the project has been moved, or is shared with a machine that may be at work in it.
    if (marked?.host !== host || marked.dir !== join(worktreesDir, basename(name, SUFFIX))) return;
    if (marked.boot === boot || marked.mendedInBoot === boot) return;
    await dropDamaged(env, marked);
    replaceFileAndSync(path, JSON.stringify({ ...marked, mendedInBoot: boot }));
  }
  for (const name of namesIn(join(worktreesDir, OWN_DIRS))) {
    if (name.endsWith(SUFFIX)) await mend(name).catch(report);
  }
}

async function dropDamaged(env: Env, worktree: MarkedWorktree): Promise<void> {
  const { repository, dir, branch, base } = worktree;
  const variables = { repository, tree: dir, own: new OwnDir(dir).path, branch, base };
  await callGit(env, ["drop_after_power_cut", staleSuffix()], variables);
}

function readMarker(path: string): Marked | undefined {
  const text = textIfThere(path);
  return text === undefined ? undefined : Marked.parse(JSON.parse(text));
}

function openMarker(path: string): Deno.FsFile | undefined {
  try {
    return Deno.openSync(path, { write: true });
  } catch (error) {
    if (!isAbsent(error)) throw error;
  }
}
