// A folder that keeps, at a power cut, only what was synced. synced.c records that.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { inRepository } from "../support/ray.ts";

/** Builds the library in `outside`, a folder that no cut touches, and syncs what `root` has now. */
export function createDisk(root, outside) {
  const [library, synced] = [join(outside, "synced.so"), join(outside, "synced")];
  fs.mkdirSync(synced, { recursive: true });
  execFileSync("cc", ["-shared", "-fPIC", "-o", library, inRepository("tests/crash/synced.c")]);
  // The loader ends a path at a space, which the folders of tests have.
  const env = {
    LD_LIBRARY_PATH: outside,
    LD_PRELOAD: "synced.so",
    DISK_ROOT: root,
    DISK_SYNCED: synced,
  };
  const sync = () => void execFileSync("sync", { env: { ...env, PATH: Deno.env.get("PATH") } });

  function copyOf(name) {
    const path = join(synced, name);
    return fs.existsSync(path) ? fs.readFileSync(path) : Buffer.alloc(0);
  }

  function presentIn(dir) {
    return fs.readdirSync(dir).map((name) => {
      const path = join(dir, name);
      return { name, mode: Deno.lstatSync(path).mode, copy: copyNameOf(path) };
    });
  }

  function syncedIn(copy) {
    return Array.from(
      String(copyOf(copy)).matchAll(/(\d+)\0([^\0]+)\0([^\0]+)\0/g),
      ([, mode, name, copy]) => ({ name, mode: Number(mode), copy }),
    );
  }

  /** Gives the count of files and names that were lost. */
  function putBack(dir, copy, keepsNames) {
    const present = presentIn(dir);
    const entries = keepsNames ? present : syncedIn(copy);
    const isIn = (list, one) =>
      list.some(({ name, copy }) => name === one.name && copy === one.copy);
    const lost = present.filter((one) => !isIn(entries, one));
    for (const { name } of lost) fs.rmSync(join(dir, name), { recursive: true });
    let count = lost.length;
    for (const entry of entries) {
      const [path, isThere] = [join(dir, entry.name), isIn(present, entry)];
      const type = entry.mode & fs.constants.S_IFMT;
      if (type === fs.constants.S_IFDIR) {
        if (!isThere) fs.mkdirSync(path, { mode: entry.mode & 0o777 });
        count += putBack(path, entry.copy, keepsNames);
      } else if (type === fs.constants.S_IFLNK) {
        if (!isThere) fs.symlinkSync(entry.copy, path);
      } else if (type === fs.constants.S_IFREG) {
        const content = copyOf(entry.copy);
        if (isThere && content.equals(fs.readFileSync(path))) continue;
        // In place, since a hard link may lead to it too. Git makes its objects read-only.
        if (isThere) fs.chmodSync(path, 0o600);
        fs.writeFileSync(path, content);
        fs.chmodSync(path, entry.mode & 0o777);
        count++;
      }
    }
    return count;
  }

  sync();
  return {
    /** For each process that works on it. */
    env,
    sync,
    /**
     * Call once those processes are dead. Each file has the content that was last synced, or none.
     * With `keepsNames` every creation, rename and removal stands, as when a file system's journal
     * is ahead of its data. Without, a folder has the entries that were last synced.
     */
    loseUnsynced(keepsNames) {
      const count = putBack(root, copyNameOf(root), keepsNames);
      sync();
      return count;
    },
  };
}

/** As `name_copy` in synced.c. */
function copyNameOf(path) {
  const { isSymlink, isDirectory, ino, birthtime } = Deno.lstatSync(path);
  if (isSymlink) return Deno.readLinkSync(path);
  return `${isDirectory ? "d" : "f"}${ino}-${birthtime.getTime()}`;
}
