// The folders of examples/, which the build packs into the program for `ray init --template`.

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { namesIn } from "../core/base/files.ts";
import { unpackJson } from "../core/base/packed_json.ts";

/** The build sets this. It is unset when run from source. */
declare const BUNDLED_EXAMPLES: string | undefined;

/** Each file's text, by its path in the example's folder. */
export type ExampleFiles = Record<string, string>;

export function examples(): Record<string, ExampleFiles> {
  if (typeof BUNDLED_EXAMPLES === "string") return unpackJson(BUNDLED_EXAMPLES);
  const root = fileURLToPath(new URL("../examples/", import.meta.url));
  return Object.fromEntries(
    visibleIn(root).map((name) => [name, Object.fromEntries(filesIn(join(root, name)))]),
  );
}

function filesIn(root: string, folder = ""): [path: string, text: string][] {
  return visibleIn(join(root, folder)).flatMap((name) => {
    const path = join(folder, name);
    if (Deno.statSync(join(root, path)).isDirectory) return filesIn(root, path);
    return [[path, forAProject(Deno.readTextFileSync(join(root, path)))]];
  });
}

/** An example that has been run in place may have a .raymond, with keys in it. */
function visibleIn(folder: string): string[] {
  return namesIn(folder).filter((name) => !name.startsWith(".")).sort();
}

/** In a project, the SDK is a package and the example is under workflows/. */
function forAProject(text: string): string {
  return text.replaceAll('"../../sdk/mod.ts"', '"rayline"').replaceAll(" examples/", " workflows/");
}
