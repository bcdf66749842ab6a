// An ask's folder, `<task folder>/asks/<ask id>`. Steps can write there too, so links are checked.

import { basename, dirname, join, relative } from "node:path";
import { explain, RaylineError } from "../../base/errors.ts";
import { isInside, removeIfThere, syncFolder } from "../../base/files.ts";
import type { Engine } from "../engine.ts";
import type { StoredTaskFolder } from "../form.ts";
import { getRun } from "../runs.ts";
import { typeOfFile } from "./file_type.ts";

export type AskFile = { name: string; size: number; contentType: string };

/** `sourceName` is what the file was called where it came from. */
export async function describeFile(
  name: string,
  path: string,
  sourceName: string,
): Promise<AskFile> {
  return { name, size: Deno.statSync(path).size, contentType: await typeOfFile(path, sourceName) };
}

export function askFolderOf(taskFolder: string, askId: string): string {
  return join(taskFolder, "asks", askId);
}

/** The task folder that holds an ask's folder, if the store keeps it. */
export function storedFolderOfAsk(
  { store, forms }: Engine,
  runId: string,
  folder: string,
): StoredTaskFolder | undefined {
  const files = forms[getRun(store, runId).form].describe(store, runId).files();
  return files?.storedFolder(dirname(dirname(folder)));
}

export function makeAskFolder(folder: string): void {
  for (const dir of [dirname(folder), folder]) {
    Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
    if (Deno.lstatSync(dir).isSymlink) throw leadsOutside(basename(dir));
  }
}

/** Where `path` really is, which must be inside where `root` really is. */
function realPathWithin(root: string, path: string): string {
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

/** Copies the files that an ask shows, so that what the person sees cannot change under them. */
export async function stageDisplayFiles(
  taskFolder: string,
  folder: string,
  shown: { path: string; label: string }[],
): Promise<AskFile[]> {
  makeAskFolder(folder);
  const staged: AskFile[] = [];
  for (const { path, label } of shown) {
    try {
      const target = join(folder, label);
      await copy(realPathWithin(taskFolder, path), target);
      const file = await describeFile(label, target, path);
      const charset = file.contentType.startsWith("text/") ? "; charset=utf-8" : "";
      staged.push({ ...file, contentType: file.contentType + charset });
    } catch (error) {
      removeIfThere(folder);
      const cause = error instanceof Deno.errors.NotFound ? "it does not exist" : explain(error);
      throw new Error(
        `cannot show "${path}": ${cause}. display_files names files inside ${taskFolder}`,
        { cause: error },
      );
    }
  }
  syncFolder(folder);
  return staged;
}

async function copy(source: string, target: string): Promise<void> {
  if (!Deno.statSync(source).isFile) throw new Error("it is not a file");
  await Deno.copyFile(source, target);
  await Deno.chmod(target, 0o600);
  using file = await Deno.open(target);
  await file.sync();
}
