import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A temporary folder, with a space and a non-ASCII letter in its name as users' folders have. */
export function createFolder(files = {}) {
  // Deno's own names vary in length, and so would the size of each stored value that holds one.
  const dir = join(Deno.realPathSync(tmpdir()), `ray tëst ${crypto.randomUUID().slice(-12)}`);
  mkdirSync(dir, { mode: 0o700 });
  const folder = {
    dir,
    path: (name) => join(dir, name),
    has: (name) => existsSync(join(dir, name)),
    read: (name) => folder.has(name) ? readFileSync(join(dir, name), "utf8") : "",
    lines: (name) => folder.read(name).split("\n").filter(Boolean),
    /** A file that begins with `#!` is made executable. */
    write(more) {
      for (const [name, content] of Object.entries(more)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        const isProgram = typeof content === "string" && content.startsWith("#!");
        writeFileSync(join(dir, name), content, { mode: isProgram ? 0o777 : 0o666 });
      }
    },
    remove: (name) => Deno.removeSync(join(dir, name), { recursive: true }),
    [Symbol.dispose]: () => Deno.removeSync(dir, { recursive: true }),
  };
  folder.write(files);
  return folder;
}
