// Notices when a workflow's files change, and has the registry read that workflow again.
//
// It watches each root and each folder directly inside one, and nothing deeper, so a large folder
// costs one watch. If a watch cannot be had, the roots are read whenever someone lists them.

import { basename, dirname, join } from "node:path";
import { systemClock } from "../base/clock.ts";
import { explain } from "../base/errors.ts";
import { rescanWorkflows, scanWorkflows } from "../commands/workflows.ts";
import type { Core } from "../core.ts";

/** An editor or a checkout writes in several steps, so files are read once they have gone quiet. */
const QUIET_MS = 150;
const LONGEST_DELAY_MS = 2000;
/** Deno compares every event with every watch. */
const MAX_WATCHED_FOLDERS = 256;
/** Steps write logs and data beside their workflow, which must not cause a scan. */
const WORKFLOW_FILE = /\.(md|sh|bat|ps1|ya?ml|zip)$/i;

export function watchWorkflows(core: Core, watchFs = Deno.watchFs): AsyncDisposable {
  const { registry, log } = core;
  const watchers = new Map<string, { close(): Promise<void> }>();
  /** The ids to read again, or all of them. */
  let changed: Set<string> | "all" = "all";
  let alarm: { sinceMs: number; cancel(): void } | undefined;
  let updating = Promise.resolve();
  let isStopped = false;
  let hasWarned = false;

  function note(id?: string): void {
    if (isStopped) return;
    if (id === undefined) changed = "all";
    else if (changed !== "all") changed.add(id);
    // Files change in real time, whatever the engine's clock says.
    const nowMs = systemClock.nowMs();
    const sinceMs = alarm?.sinceMs ?? nowMs;
    alarm?.cancel();
    const cancel = systemClock.alarm(
      Math.min(nowMs + QUIET_MS, sinceMs + LONGEST_DELAY_MS),
      readChanges,
    );
    alarm = { sinceMs, cancel };
  }

  /** A listing calls this too, since whoever has just written a workflow expects to see it. */
  function readChanges(): Promise<void> {
    if (!alarm) return updating;
    alarm.cancel();
    const ids = changed === "all" ? undefined : changed;
    [alarm, changed] = [undefined, new Set()];
    return update(ids, rescanWorkflows);
  }

  /** The watches come before the scan, so that no change falls between the two. */
  function update(ids: Set<string> | undefined, scan: typeof rescanWorkflows): Promise<void> {
    return updating = updating.then(async () => {
      if (isStopped) return;
      if (!ids) registry.refresh = readChanges;
      await renewWatches(ids).catch(fallBack);
      await scan(core, ids).catch(fallBack);
    });
  }

  function fallBack(error: unknown): void {
    registry.refresh = () => update(undefined, scanWorkflows);
    if (hasWarned) return;
    hasWarned = true;
    const message = `Cannot watch every workflow for changes: ${explain(error)}. ` +
      "They are read again whenever they are listed";
    log({ level: "warn", event: "workflows_unwatched", message });
  }

  async function renewWatches(ids: Set<string> | undefined): Promise<void> {
    // A folder that was replaced keeps its name, and its watch stays with the old one.
    for (const [folder, watcher] of watchers) {
      if (ids && (registry.roots.includes(folder) || !ids.has(basename(folder)))) continue;
      watchers.delete(folder);
      await watcher.close();
    }
    for (const root of registry.roots) watch(root);
    const folders = registry.roots.flatMap((root) =>
      [...Deno.readDirSync(root)].filter(({ name }) => ids?.has(name) ?? true)
        .map(({ name }) => join(root, name)).filter(isVisibleFolder)
    );
    // If the watches run out, the folders that are workflows already have theirs.
    const rank = (folder: string) => Number(!registry.has(basename(folder)));
    for (const folder of folders.sort((a, b) => rank(a) - rank(b))) watch(folder);
  }

  function watch(folder: string): void {
    if (watchers.has(folder)) return;
    if (watchers.size >= MAX_WATCHED_FOLDERS) {
      throw new Error(`the roots hold over ${MAX_WATCHED_FOLDERS} folders`);
    }
    const names = [folder, Deno.realPathSync(folder)];
    const watcher = watchFs(folder, { recursive: false });
    const reading = (async () => {
      for await (const { kind, paths, flag } of watcher) {
        // The system had more events than it could keep.
        if (flag === "rescan") note();
        if (kind === "access") continue;
        for (const path of paths) {
          if (names.includes(path) && registry.roots.includes(folder)) note();
          else if (names.includes(dirname(path))) onChange(folder, basename(path));
        }
      }
    })().catch(fallBack);
    // Until its last read has ended, Deno would give a new watch of this path the old folder.
    watchers.set(folder, { close: () => (watcher.close(), reading) });
  }

  function onChange(folder: string, name: string): void {
    if (name.startsWith(".")) return;
    const path = join(folder, name);
    const isWorkflowFile = WORKFLOW_FILE.test(name);
    const isInRoot = registry.roots.includes(folder);
    if (isInRoot && (isWorkflowFile || watchers.has(path) || isVisibleFolder(path))) note(name);
    if (isWorkflowFile && registry.roots.includes(dirname(folder))) note(basename(folder));
  }

  registry.refresh = readChanges;
  if (registry.roots.length > 0) note();
  return {
    async [Symbol.asyncDispose]() {
      isStopped = true;
      alarm?.cancel();
      await updating;
      await Promise.all(watchers.values().map((watcher) => watcher.close()));
    },
  };
}

function isVisibleFolder(path: string): boolean {
  try {
    return !basename(path).startsWith(".") && Deno.statSync(path).isDirectory;
  } catch {
    // It is gone already, or is a link to nowhere. The scan says what is wrong with a workflow.
    return false;
  }
}
