// An ask's folder, `<task folder>/asks/<ask id>`. Steps can write there too, so links are checked.

import { basename, dirname, join, relative } from "node:path";
import { RaylineError } from "../errors.ts";
import { isInside } from "../files.ts";
import { sniff, SNIFFED_BYTES } from "./sniff.ts";

export type AskFile = { name: string; size: number; contentType: string };

export function describeFile(name: string, path: string): AskFile {
  using file = Deno.openSync(path);
  const head = new Uint8Array(SNIFFED_BYTES);
  const contentType = sniff(head.subarray(0, file.readSync(head) ?? 0));
  return { name, size: file.statSync().size, contentType };
}

export function askFolderOf(taskFolder: string, askId: string): string {
  return join(taskFolder, "asks", askId);
}

export function makeAskFolder(folder: string): void {
  for (const dir of [dirname(folder), folder]) {
    Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
    if (Deno.lstatSync(dir).isSymlink) throw leadsOutside(basename(dir));
  }
}

/** Where `path` really is, which must be inside where `root` really is. */
export function realPathWithin(root: string, path: string): string {
  const real = Deno.realPathSync(join(root, path));
  if (!isInside(real, Deno.realPathSync(root))) throw leadsOutside(path);
  return real;
}

export async function openAskFile(folder: string, name: string): Promise<Deno.FsFile> {
  try {
    const taskFolder = dirname(dirname(folder));
    const real = realPathWithin(realPathWithin(taskFolder, relative(taskFolder, folder)), name);
    if (Deno.statSync(real).isFile) return await Deno.open(real);
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable) throw leadsOutside(name);
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
  throw new RaylineError({
    code: "not_found",
    message: `The file "${name}" is no longer in the ask's folder`,
  });
}

export function leadsOutside(path: string): RaylineError {
  return new RaylineError({ code: "bad_request", message: `"${path}" leads outside its folder` });
}

/** Makes the folder's entries, such as a file just renamed into it, survive a loss of power. */
export function syncFolder(folder: string): void {
  using handle = Deno.openSync(folder);
  handle.syncSync();
}
