import { join } from "node:path";
import { explain } from "../errors.ts";
import { removeIfThere } from "../files.ts";
import { type AskFile, makeAskFolder, realPathWithin, syncFolder } from "./folder.ts";
import { sniff, SNIFFED_BYTES } from "./sniff.ts";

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
      staged.push({
        name: label,
        ...await copy(realPathWithin(taskFolder, path), join(folder, label)),
      });
    } catch (error) {
      removeIfThere(folder);
      const cause = error instanceof Deno.errors.NotFound ? "it does not exist" : explain(error);
      throw new Error(
        `cannot show "${path}": ${cause}. display_files names files inside ${taskFolder}`,
      );
    }
  }
  syncFolder(folder);
  return staged;
}

async function copy(source: string, target: string): Promise<Omit<AskFile, "name">> {
  if (!Deno.statSync(source).isFile) throw new Error("it is not a file");
  await Deno.copyFile(source, target);
  await Deno.chmod(target, 0o600);
  using file = await Deno.open(target);
  await file.sync();
  const head = new Uint8Array(SNIFFED_BYTES);
  const length = await file.read(head) ?? 0;
  return { size: (await file.stat()).size, contentType: sniff(head.subarray(0, length)) };
}
