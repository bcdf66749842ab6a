import { dirname, relative } from "node:path";
import { parseEnv } from "node:util";
import { isInside } from "../../core/base/files.ts";
import flagsFile from "./flags.sh" with { type: "text" };

function flagsNamed(name: "run_flags" | "grants"): string[] {
  return (parseEnv(flagsFile) as Record<typeof name, string>)[name].split(" ");
}

/** The executable may prompt, since it has no launcher to widen its grant. */
export function executableFlags(): string[] {
  return [...flagsNamed("run_flags"), ...flagsNamed("grants")];
}

/** The same grants, with these paths in place of the current folder unless it holds them all. */
export function permissionFlags(read: string[], write: string[]): string[] {
  if ([...read, ...write].every((path) => isInside(path, Deno.cwd()))) return flagsNamed("grants");
  const list = (paths: string[]) => [...new Set(paths.map(withoutComma))].join(",");
  const widened: Record<string, string> = {
    "--allow-read=.": `--allow-read=${list(read)}`,
    "--allow-write=.": `--allow-write=${list(write)}`,
  };
  return flagsNamed("grants").map((flag) => widened[flag] ?? flag);
}

/** Deno's lists cannot hold a comma, so such a path is granted by another name, or by its parent. */
function withoutComma(path: string): string {
  if (!path.includes(",")) return path;
  const fromHere = relative(Deno.cwd(), path) || ".";
  return fromHere.includes(",") ? withoutComma(dirname(path)) : fromHere;
}
