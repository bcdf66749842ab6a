// Makes room for a restore's files, so that it overwrites nothing.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { lstatIfThere, namesIn } from "../base/files.ts";

/** Renames whatever is in `toDir` and differs from its namesake in `fromDir`. Yields the new paths. */
export async function* setAsideDiffering(fromDir: string, toDir: string): AsyncGenerator<string> {
  for (const name of namesIn(fromDir)) {
    const [from, to] = [join(fromDir, name), join(toDir, name)];
    const [coming, present] = [Deno.lstatSync(from), lstatIfThere(to)];
    if (!present) continue;
    if (coming.isDirectory && present.isDirectory) yield* setAsideDiffering(from, to);
    else if (await contentOf(from, coming) !== await contentOf(to, present)) {
      let aside = `${to}.before-restore`;
      for (let count = 2; lstatIfThere(aside); count++) aside = `${to}.before-restore-${count}`;
      Deno.renameSync(to, aside);
      yield aside;
    }
  }
}

async function contentOf(path: string, info: Deno.FileInfo): Promise<string> {
  if (info.isSymlink) return `link to ${Deno.readLinkSync(path)}`;
  if (!info.isFile) return `mode ${info.mode}`;
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}
