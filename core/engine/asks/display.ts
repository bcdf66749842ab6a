import { join } from "node:path";
import { explain } from "../../base/errors.ts";
import { removeIfThere } from "../../base/files.ts";
import { type AskFile, describeFile, makeAskFolder, realPathWithin, syncFolder } from "./folder.ts";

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
