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
import { bootId, syncFileSystems } from "../syncing.ts";
import { callGit, staleSuffix } from "./git.ts";
import { OWN_DIRS, OwnDir } from "./own_dir.ts";

const SUFFIX = ".unsynced";

/** It has all that mending needs, so that takes neither the store nor a job. */
const Marked = z.object({
  boot: z.string(),
  repository: z.string(),
  dir: z.string(),
  branch: z.string(),
  base: z.string(),
});
type Marked = z.infer<typeof Marked>;
type MarkedWorktree = Omit<Marked, "boot">;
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
    const boot = await bootId();
    const marked = readMarker(this.#path);
    if (marked?.boot === boot) return;
    using _lock = marked && await lockMarker(this.#path);
    if (marked) {
      await dropDamaged(env, this.#worktree);
      await rebuild();
    }
    Deno.mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    replaceFileAndSync(this.#path, JSON.stringify({ boot, ...this.#worktree }));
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
 * for weeks. The markers stay, so that each worktree's next use builds it again.
 */
export async function mendAfterPowerCut(
  worktreesDir: string,
  env: Env,
  report: (error: unknown) => void,
): Promise<void> {
  async function mend(name: string): Promise<void> {
    const path = join(worktreesDir, OWN_DIRS, name);
    using _lock = await lockMarker(path);
    const marked = readMarker(path);
    // With another path, the project has been moved, or is mounted on a machine that is at work.
    if (marked?.dir !== join(worktreesDir, basename(name, SUFFIX))) return;
    if (marked.boot !== await bootId()) await dropDamaged(env, marked);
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

/** Keeps a `ray` that is starting from setting aside what another has just built again. */
async function lockMarker(path: string): Promise<Disposable> {
  using held = new DisposableStack();
  try {
    await held.use(Deno.openSync(path, { write: true })).lock(true);
  } catch (error) {
    if (!isAbsent(error)) throw error;
  }
  return held.move();
}
