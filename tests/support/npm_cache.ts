import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Returns the folder of an npm package, without its dependencies, in which `neededFile` exists.
 * The first caller downloads it while the others wait.
 */
export async function cachedPackage(spec: string, neededFile: string): Promise<string> {
  const cache = join(tmpdir(), `rayline-${spec.replace(/[@/]/g, "-")}-${Deno.uid()}`);
  const installed = join(cache, "package");
  await Deno.mkdir(cache, { recursive: true, mode: 0o700 });
  using lock = await Deno.open(join(cache, "lock"), { write: true, create: true });
  await lock.lock(true);
  if (existsSync(join(installed, neededFile))) return installed;

  const staging = await Deno.makeTempDir({ dir: cache });
  try {
    const archive = await run(staging, "npm", "pack", "--loglevel=error", spec);
    await run(staging, "tar", "-xzf", archive.trim());
    if (existsSync(installed)) await Deno.remove(installed, { recursive: true });
    await Deno.rename(join(staging, "package"), installed);
    return installed;
  } finally {
    await Deno.remove(staging, { recursive: true });
  }
}

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command(program, { args, cwd }).output();
  if (success) return new TextDecoder().decode(stdout);
  throw new Error(`${program} ${args.join(" ")} failed: ${new TextDecoder().decode(stderr)}`);
}

export const PLATFORM = `${Deno.build.os}-${Deno.build.arch === "aarch64" ? "arm64" : "x64"}`;

/** The path of Node 22. pi and Restate's SDK need a newer one than the rest of the project does. */
export async function cachedNode(): Promise<string> {
  const name = `node-${PLATFORM === "darwin-arm64" ? "bin-" : ""}${PLATFORM}@22.22.0`;
  return join(await cachedPackage(name, "bin/node"), "bin/node");
}
