import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** A temporary folder, with a space and a non-ASCII letter in its name as users' folders have. */
export function createFolder(files = {}) {
  const dir = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "ray tëst " }));
  const folder = {
    dir,
    path: (name) => join(dir, name),
    has: (name) => existsSync(join(dir, name)),
    read: (name) => folder.has(name) ? readFileSync(join(dir, name), "utf8") : "",
    lines: (name) => folder.read(name).split("\n").filter(Boolean),
    write(more) {
      for (const [name, content] of Object.entries(more)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(join(dir, name), content);
      }
    },
    remove: (name) => Deno.removeSync(join(dir, name), { recursive: true }),
    [Symbol.dispose]: () => Deno.removeSync(dir, { recursive: true }),
  };
  folder.write(files);
  return folder;
}
