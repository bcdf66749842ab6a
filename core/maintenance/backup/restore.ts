import { basename, dirname, join } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import { isInside, removeIfThere, statIfThere } from "../../base/files.ts";
import type { DaemonPool } from "../../base/pool.ts";
import { loadSettings } from "../../forms/state/settings.ts";
import { projectPaths } from "../../store/project_paths.ts";
import { openStore, type Store } from "../../store/store.ts";
import { openTraceStore } from "../../store/traces/store.ts";
import type { FileUpkeep } from "../../store/upkeep/file.ts";
import { keepDaemonOut } from "../daemon_lock.ts";
import { namesIn } from "../paths.ts";
import { baseDirOf } from "../task_folders.ts";
import { type Contents, RUN_STORE, stateRunPages, TRACE_STORE } from "./contents.ts";
import { copyFolders } from "./copy_folders.ts";

/** The stores are renamed into place last, so a restore that was cut short can be run again. */
export async function restore(
  pool: DaemonPool,
  dir: string,
  contents: Contents,
): Promise<void> {
  using _ = keepDaemonOut(pool, "nothing was restored", "Stop it first");
  const targets = { [TRACE_STORE]: pool.traceFile, [RUN_STORE]: pool.storeFile };
  const stores = contents.stores.filter((name) => name === TRACE_STORE || pool.hasRuns);
  // SQLite would replay a stray log into the restored file.
  const taken = stores.flatMap((name) => [targets[name], `${targets[name]}-wal`]).find(statIfThere);
  if (taken) throw inTheWay(taken);

  const oldHomeDir = join(contents.project_dir, basename(pool.homeDir));
  const [oldPaths, paths] = [projectPaths(oldHomeDir), projectPaths(pool.homeDir)];
  const taskDirs = contents.task_dirs.map(({ name, from }) => ({
    name,
    from,
    to: isInside(from, contents.project_dir)
      ? paths.toAbsolute(oldPaths.toStored(from))
      : join(pool.homeDir, "restored", name),
  }));
  // Only the task folders that were outside the project are now at another stored path.
  const moves = new Map(
    taskDirs.filter(({ from }) => !isInside(from, contents.project_dir))
      .map(({ from, to }) => [from, paths.toStored(to)]),
  );

  const draftOf = (name: keyof typeof targets) => `${targets[name]}.restoring`;
  const dropDrafts = () => {
    for (const name of stores) {
      for (const ending of ["", "-wal", "-shm"]) removeIfThere(draftOf(name) + ending);
    }
  };
  dropDrafts();
  try {
    for (const name of stores) {
      const from = join(dir, name);
      copyStore(from, draftOf(name));
      if (name === TRACE_STORE) {
        using store = openTraceStore(draftOf(name), { isCopy: true });
        checkSound(store.file, from);
      } else {
        using store = openStore(draftOf(name), { isCopy: true, homeDir: oldHomeDir });
        checkSound(store.upkeep.file, from);
        await adoptRuns(store, moves);
      }
    }
    for (const { name, to } of pool.hasRuns ? taskDirs : []) {
      await copyFolders(join(dir, name), namesIn(join(dir, name)), to);
    }
    for (const name of stores) Deno.renameSync(draftOf(name), targets[name]);
  } finally {
    dropDrafts();
  }
}

function copyStore(from: string, to: string): void {
  if (!statIfThere(from)?.size) throw damaged(from, "it is missing or empty");
  Deno.mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  Deno.copyFileSync(from, to);
  Deno.chmodSync(to, 0o600);
  using copy = Deno.openSync(to, { write: true });
  copy.syncSync();
}

function checkSound(copy: FileUpkeep, original: string): void {
  const [damage] = copy.damage();
  if (damage) throw damaged(original, damage);
}

/** `moves` apply to ended runs too, or deleting one would delete the old project's tasks. */
async function adoptRuns(store: Store, moves: Map<string, string>): Promise<void> {
  const { disownProcesses, moveTaskFolders } = store.upkeep.restore;
  // Their steps may be alive still, under the daemon that was backed up.
  await store.transact(() => disownProcesses.run());
  for (const page of moves.size > 0 ? stateRunPages(store) : []) {
    await store.transact(() => {
      for (const { id: runId } of page) {
        const from = baseDirOf(loadSettings(store, runId).taskFolderPattern);
        const to = moves.get(from);
        if (to) moveTaskFolders({ runId, from, to });
      }
    });
  }
}

function inTheWay(file: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `${file} exists, and a restore replaces no store`,
    hint: "Move both stores away with their -wal and -shm files, or restore in another folder",
  });
}

function damaged(file: string, cause: string): RaylineError {
  const message = `Cannot restore ${file}: ${cause}`;
  return new RaylineError({ code: "bad_request", message, hint: "Use another backup" });
}
