// A folder's files as blobs, so that another machine can have them too.
//
// No link is ever followed: a step may have planted it, or a worker may have sent it.

import { dirname, join } from "node:path";
import type { FileChange, FileEntry } from "../../protocol/requests/workers.ts";
import { RaylineError } from "../base/errors.ts";
import { pacer } from "../base/event_loop.ts";
import { lstatIfThere, namesIn, removeIfThere } from "../base/files.ts";
import { systemRandom } from "../base/ids.ts";
import { MAX_SENT_BYTES, MAX_SENT_FILES, MiB } from "../base/limits.ts";
import { type Blobs, BlobWriter, NO_BLOBS, readBlobs } from "./blobs.ts";
import { spawnBash } from "./processes/bash.ts";

/** A file that is younger may change again without its time changing. */
const SETTLED_MS = 50;

export function isSameEntry(a: FileEntry | undefined, b: FileEntry | undefined): boolean {
  return a?.kind === b?.kind && a?.target === b?.target && String(a?.blobs) === String(b?.blobs);
}

export class FileTree {
  readonly #dir: string;
  readonly #isSkipped: (path: string) => boolean;
  /** By name, so that a file which has not changed is not read again. */
  readonly #hashed = new Map<string, { stamp: string; entry: FileEntry }>();

  constructor(dir: string, isSkipped = (_path: string) => false) {
    this.#dir = dir;
    this.#isSkipped = isSkipped;
  }

  exists(): boolean {
    return lstatIfThere(this.#dir)?.isDirectory ?? false;
  }

  /** By name, each folder before what it holds. It stores nothing. */
  async list(): Promise<Map<string, FileEntry>> {
    const entries = new Map<string, FileEntry>();
    const pace = pacer();
    const folders = [""];
    let bytes = 0;
    for (const folder of folders) {
      for (const name of namesIn(join(this.#dir, folder)).sort().map((one) => join(folder, one))) {
        const path = join(this.#dir, name);
        const info = this.#isSkipped(path) ? undefined : lstatIfThere(path);
        if (info?.isFile) bytes += info.size;
        if (entries.size >= MAX_SENT_FILES || bytes > MAX_SENT_BYTES) throw this.#tooLarge();
        const entry = await this.#entryOf(name, info);
        if (entry) entries.set(name, entry);
        if (entry?.kind === "folder") folders.push(name);
        await pace();
      }
    }
    return entries;
  }

  /** Stores the content of these files, and gives them as they were when they were read. */
  async store(changes: FileChange[], blobs: Blobs): Promise<FileChange[]> {
    const writer = new BlobWriter(blobs);
    const stored: FileChange[] = [];
    const pace = pacer();
    for (const { name, entry } of changes) {
      await pace();
      const content = entry?.blobs && await this.#read(name, writer);
      stored.push({ name, entry: entry?.blobs ? content && { ...entry, blobs: content } : entry });
    }
    await writer.flush();
    return stored;
  }

  /** Makes the folder, and those changes in it. Each file appears whole or not at all. */
  async apply(changes: FileChange[], blobs: Blobs): Promise<void> {
    Deno.mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
    if (!this.exists()) throw new Error(`${this.#dir} is a link. Make it a folder, and retry`);
    const pace = pacer();
    for (const { name, entry } of changes) {
      await pace();
      const path = join(this.#dir, name);
      if (!this.#hasParents(name, entry !== undefined)) continue;
      const present = await this.#entryOf(name, lstatIfThere(path));
      if (isSameEntry(present, entry)) continue;
      if (!entry?.blobs || !present?.blobs) removeIfThere(path);
      if (entry?.kind === "folder") Deno.mkdirSync(path);
      else if (entry?.kind === "link") await makeLink(entry.target!, path);
      else if (entry) await writeFile(path, entry, blobs);
    }
  }

  /** Whether all above `name` are real folders. With `makes`, they take the place of what is there. */
  #hasParents(name: string, makes: boolean): boolean {
    let path = this.#dir;
    for (const part of name.split("/").slice(0, -1)) {
      path = join(path, part);
      if (lstatIfThere(path)?.isDirectory) continue;
      if (!makes) return false;
      removeIfThere(path);
      Deno.mkdirSync(path);
    }
    return true;
  }

  /** Unset for what is gone, and for a socket or a pipe. */
  async #entryOf(name: string, info: Deno.FileInfo | undefined): Promise<FileEntry | undefined> {
    if (info?.isDirectory) return { kind: "folder" };
    if (info?.isSymlink) return { kind: "link", target: Deno.readLinkSync(join(this.#dir, name)) };
    if (!info?.isFile) return undefined;
    const changedMs = (info.ctime ?? info.mtime)?.getTime() ?? Infinity;
    const stamp = [info.ino, info.size, info.mode, info.mtime?.getTime(), changedMs].join();
    const known = this.#hashed.get(name);
    if (known?.stamp === stamp) return known.entry;
    // Deno gives `ctime` in whole seconds.
    const isSettled = Date.now() - Math.max(changedMs, info.mtime?.getTime() ?? 0) > SETTLED_MS;
    const blobs = await this.#read(name, new BlobWriter(NO_BLOBS));
    if (!blobs) return undefined;
    const entry: FileEntry = { kind: (info.mode ?? 0) & 0o100 ? "executable" : "file", blobs };
    if (this.#hashed.size > 2 * MAX_SENT_FILES) this.#hashed.clear();
    if (isSettled) this.#hashed.set(name, { stamp, entry });
    return entry;
  }

  async #read(name: string, writer: BlobWriter): Promise<string[] | undefined> {
    const path = join(this.#dir, name);
    const info = lstatIfThere(path);
    if (!info?.isFile) return undefined;
    const chunks = info.size < MiB ? [Deno.readFileSync(path)] : Deno.openSync(path).readable;
    return await writer.addStream(chunks);
  }

  #tooLarge(): RaylineError {
    return new RaylineError({
      code: "payload_too_large",
      message: `${this.#dir} cannot go to another machine, since it holds more than ` +
        `${MAX_SENT_FILES} files or ${MAX_SENT_BYTES / MiB} MiB`,
      hint: "Keep bulky data elsewhere, and retry",
    });
  }
}

async function writeFile(path: string, entry: FileEntry, blobs: Blobs): Promise<void> {
  const draft = join(dirname(path), `.draft-${systemRandom.hex(16)}`);
  const mode = entry.kind === "executable" ? 0o755 : 0o644;
  try {
    const content = ReadableStream.from(readBlobs(blobs, entry.blobs!));
    await Deno.writeFile(draft, content, { createNew: true, mode });
    Deno.renameSync(draft, path);
  } catch (error) {
    removeIfThere(draft);
    throw error;
  }
}

/** `Deno.symlink` needs the permission to write anywhere, which `ray` lacks. */
async function makeLink(target: string, path: string): Promise<void> {
  const { success, stderr } = await spawnBash('ln -sn -- "$1" "$2"', {
    args: [target, path],
    env: { PATH: Deno.env.get("PATH") ?? "/usr/bin:/bin" },
    stdin: "null",
    stdout: "null",
    stderr: "piped",
  }).output();
  if (!success) throw new Error(new TextDecoder().decode(stderr).trim());
}
