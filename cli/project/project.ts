import { dirname, join, resolve } from "node:path";
import { statIfThere } from "../../core/base/files.ts";
import { defaultCommandLinePool, type Pool, poolAt } from "../../core/base/pool.ts";

export interface Project {
  rootDir: string;
  /** The `.raymond` folder, which may not exist yet. */
  homeDir: string;
}

/** The nearest folder at or above `startDir` that holds `.raymond` or `.git`, else `startDir`. */
export function findProject(startDir: string): Project {
  const rootDir = findRoot(startDir) ?? startDir;
  return { rootDir, homeDir: join(rootDir, ".raymond") };
}

function findRoot(dir: string): string | undefined {
  if (Deno.permissions.querySync({ name: "read", path: dir }).state !== "granted") return;
  if (statIfThere(join(dir, ".raymond"))?.isDirectory || statIfThere(join(dir, ".git"))) return dir;
  return dirname(dir) === dir ? undefined : findRoot(dirname(dir));
}

export function commandLinePool(project: Project, stateDir: string | undefined): Pool {
  const poolDir = resolve(stateDir ?? defaultCommandLinePool(project.homeDir).poolDir);
  return poolAt(dirname(poolDir), poolDir);
}

/** A flag's path is relative to the current folder, and the config's to the project's root. */
export function pathOf(
  { rootDir }: Project,
  flag: string | undefined,
  configured: string | undefined,
): string | undefined {
  return flag ? resolve(flag) : configured ? resolve(rootDir, configured) : undefined;
}

/** Makes `.raymond`, with an ignore file that keeps all but the config out of git. */
export function prepareHome({ homeDir }: Project): void {
  const ignoreFile = join(homeDir, ".gitignore");
  // A power cut can leave it empty, and git would then see the keys.
  if (statIfThere(ignoreFile)?.size) return;
  Deno.mkdirSync(homeDir, { recursive: true });
  Deno.writeTextFileSync(ignoreFile, "*\n!config.toml\n");
}
