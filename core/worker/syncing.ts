// Makes what steps, git and tar have written survive a power cut. They sync nothing themselves.
//
// bash does it, since `ray` may not open every folder, and closing a file of the store, which a task
// folder may hold, would drop SQLite's locks. The `sync` of macOS takes no paths and syncs all.

import { isAbsolute, join } from "node:path";
import { isAbsent, namesIn } from "../base/files.ts";
import { MAX_START_TRIES, spawnBash } from "./processes/bash.ts";

/** A file's times move in steps of up to this. */
const TICK_MS = 20;
/** Past either of these, it is quicker to sync the whole file system. */
const MAX_LOOKED_AT = 1000;
const MAX_SYNCED_SINGLY = 50;

const READ_BOOT = `echo "$HOSTNAME"
read -r id </proc/sys/kernel/random/boot_id && echo "$id" ||
  /usr/sbin/sysctl -n kern.bootsessionuuid || echo unknown`;

/** `boot` changes whenever the machine starts, and so at every power cut. */
type Boot = { host: string; boot: string };

let bootRead: Promise<Boot> | undefined;

export function thisBoot(): Promise<Boot> {
  return bootRead ??= bash(READ_BOOT, []).then((text) => {
    const [boot = "", host = ""] = text.split("\n").reverse();
    return { host, boot };
  }, (error: unknown) => {
    bootRead = undefined;
    throw error;
  });
}

/** Syncs the file systems that hold these paths. */
export async function syncFileSystems(...paths: string[]): Promise<void> {
  await bash('exec sync -f "$@"', paths);
}

/** Call before `folder` is written to. Gives a function that syncs what has changed in it since. */
export function watchForChanges(folder: string): () => Promise<void> {
  // Deno gives the time of a file's last change in whole seconds.
  const sinceMs = Math.floor((Date.now() - TICK_MS) / 1000) * 1000;
  const wasEmpty = namesIn(folder).length === 0;
  return async () => {
    // Most steps leave no file, and should cost no process.
    if (wasEmpty && namesIn(folder).length === 0) return;
    const changed = changedIn(folder, sinceMs);
    if (!changed) return await syncFileSystems(folder);
    // A file may have gone meanwhile, or be one that we cannot open.
    if (changed.length > 0) await bash('sync "${@:2}" || sync -f "$1"', [folder, ...changed]);
  };
}

/** The files and folders that have changed. Unset if there are too many, or some cannot be seen. */
function changedIn(folder: string, sinceMs: number): string[] | undefined {
  const [paths, changed] = [[folder], [] as string[]];
  for (const path of paths) {
    try {
      const { isFile, isDirectory, ctime } = (path === folder ? Deno.statSync : Deno.lstatSync)(
        path,
      );
      if ((isFile || isDirectory) && (ctime?.getTime() ?? Infinity) >= sinceMs) changed.push(path);
      for (const name of isDirectory ? namesIn(path) : []) paths.push(join(path, name));
    } catch (error) {
      if (!isAbsent(error)) return undefined;
    }
    if (paths.length > MAX_LOOKED_AT || changed.length > MAX_SYNCED_SINGLY) return undefined;
  }
  return changed;
}

async function bash(script: string, args: string[]): Promise<string> {
  const folders = [...Deno.env.get("PATH")?.split(":") ?? [], "/usr/bin", "/bin"];
  const env = { PATH: folders.filter((dir) => isAbsolute(dir)).join(":") };
  const run = () =>
    spawnBash(script, { args, env, stdin: "null", stdout: "piped", stderr: "piped" }).output();
  let ended = await run();
  // Ctrl-C reaches these too, and must not cost a step that has finished its result.
  for (let tries = 1; ended.signal && tries < MAX_START_TRIES; tries++) ended = await run();
  const { success, stdout, stderr } = ended;
  const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes).trim();
  if (success) return text(stdout);
  // The OS's error text comes last. `isDiskFull` looks for it in the cause.
  throw new Error(`Cannot sync to disk: ${text(stderr)}`, {
    cause: new Error(text(stderr).split(": ").at(-1)),
  });
}
