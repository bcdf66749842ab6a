import { dirname, join } from "node:path";
import { RaylineError } from "../../errors.ts";
import { isInside, removeIfThere, statIfThere } from "../../files.ts";
import type { DaemonPool } from "../../pool.ts";
import { openStore } from "../../store/store.ts";
import { openTraceStore } from "../../store/traces/store.ts";
import { traceFileUpkeep } from "../../store/traces/upkeep.ts";
import type { FileUpkeep } from "../../store/upkeep/file.ts";
import { keepDaemonOut } from "../daemon_lock.ts";
import { moved, namesIn } from "../paths.ts";
import { baseDirOf } from "../task_folders.ts";
import { type Contents, RUN_STORE, TRACE_STORE } from "./contents.ts";
import { copyFolders } from "./copy_folders.ts";
import { type Move, relocate } from "./relocate.ts";

/** The stores take their names last, so a restore that was cut short can be run again. */
export async function restore(
  pool: DaemonPool,
  projectDir: string,
  dir: string,
  contents: Contents,
): Promise<void> {
  using _ = keepDaemonOut(pool, "nothing was restored", "Stop it first");
  const targets = { [TRACE_STORE]: pool.traceFile, [RUN_STORE]: pool.storeFile };
  const stores = contents.stores.filter((name) => name === TRACE_STORE || pool.hasRuns);
  // SQLite would replay a stray log into the restored file.
  const taken = stores.flatMap((name) => [targets[name], `${targets[name]}-wal`]).find(statIfThere);
  if (taken) throw inTheWay(taken);

  const ofProject = (path: string) => moved(path, contents.project_dir, projectDir);
  const taskDirs = contents.task_dirs.map(({ name, from }) => ({
    name,
    from,
    to: isInside(from, contents.project_dir)
      ? ofProject(from)
      : join(pool.homeDir, "restored", name),
  }));
  const move: Move = {
    ofProject,
    ofTasks(path, pattern) {
      const base = taskDirs.find(({ from }) => from === baseDirOf(pattern));
      return base ? moved(path, base.from, base.to) : ofProject(path);
    },
  };

  const draftOf = (name: keyof typeof targets) => `${targets[name]}.restoring`;
  const dropDrafts = () => {
    for (const name of stores) {
      for (const ending of ["", "-wal", "-shm"]) removeIfThere(draftOf(name) + ending);
    }
  };
  dropDrafts();
  try {
    for (const name of stores) await copyStore(join(dir, name), draftOf(name), name, move);
    for (const { name, to } of pool.hasRuns ? taskDirs : []) {
      await copyFolders(join(dir, name), namesIn(join(dir, name)), to);
    }
    for (const name of stores) Deno.renameSync(draftOf(name), targets[name]);
  } finally {
    dropDrafts();
  }
}

async function copyStore(from: string, to: string, name: string, move: Move): Promise<void> {
  if (!statIfThere(from)?.size) throw damaged(from, "it is missing or empty");
  const check = (file: FileUpkeep) => {
    const [damage] = file.damage();
    if (damage) throw damaged(from, damage);
  };
  Deno.mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  Deno.copyFileSync(from, to);
  Deno.chmodSync(to, 0o600);
  {
    using copy = Deno.openSync(to, { write: true });
    copy.syncSync();
  }
  if (name === TRACE_STORE) {
    using store = openTraceStore(to, { isCopy: true });
    return check(store.queries(traceFileUpkeep));
  }
  using store = openStore(to, { isCopy: true });
  check(store.upkeep.file);
  await relocate(store, move);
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
