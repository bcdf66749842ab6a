import { relative } from "node:path";
import { parseEnv } from "node:util";
import { RaylineError } from "../../core/base/errors.ts";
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
  const widened: Record<string, string> = {
    "--allow-read=.": `--allow-read=${listOf(read)}`,
    "--allow-write=.": `--allow-write=${listOf(write)}`,
  };
  return flagsNamed("grants").map((flag) => widened[flag] ?? flag);
}

/** Deno's lists cannot hold a comma, so a path that has one needs a name or a parent that has none. */
function listOf(paths: string[]): string {
  const nameOf = (path: string) => path.includes(",") ? relative(Deno.cwd(), path) || "." : path;
  const granted = paths.filter((path) => !nameOf(path).includes(","));
  const refused = paths.find((path) => !granted.some((folder) => isInside(path, folder)));
  if (refused === undefined) return [...new Set(granted.map(nameOf))].join(",");
  throw new RaylineError({
    code: "bad_request",
    message:
      `Cannot grant ray ${refused}, since Deno's permissions cannot name a path with a comma`,
    hint: "Rename it, or grant a folder above it with --allow-read DIR or --allow-write DIR",
  });
}
