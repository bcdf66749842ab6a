import { dirname, relative } from "node:path";

/** How Deno runs the bundle: nothing is fetched, read from a config file or asked for. */
export const RUN_FLAGS = [
  "-q",
  "--no-config",
  "--no-lock",
  "--no-npm",
  "--no-remote",
  "--no-prompt",
  // A request's signal then means that its caller hung up, and nothing else.
  "--unstable-no-legacy-abort",
];

/** The one list of what `ray` itself may do. It confines `ray`, not the steps that it starts. */
export function permissionFlags(read: string[] = ["."], write: string[] = ["."]): string[] {
  const list = (paths: string[]) => [...new Set(paths.map(withoutComma))].join(",");
  return [
    `--allow-read=${list(read)}`,
    `--allow-write=${list(write)}`,
    "--allow-run=bash",
    "--allow-env",
    "--allow-net",
  ];
}

/** Deno's lists cannot hold a comma, so such a path is granted by another name, or by its parent. */
function withoutComma(path: string): string {
  if (!path.includes(",")) return path;
  const fromHere = relative(Deno.cwd(), path) || ".";
  return fromHere.includes(",") ? withoutComma(dirname(path)) : fromHere;
}
