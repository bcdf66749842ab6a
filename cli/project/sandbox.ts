import { resolve } from "node:path";
import { findBubblewrap, type Sandbox } from "../../core/worker/sandbox/confinement.ts";
import type { Config } from "./config.ts";
import type { Project } from "./project.ts";

/** Unset unless steps are to be confined. Throws if they are and cannot be. */
export async function sandboxOf(
  { rootDir }: Project,
  config: Config,
): Promise<Sandbox | undefined> {
  if (!config.sandbox) return undefined;
  const absolute = (paths: string[] = []) =>
    paths.map((path) =>
      resolve(rootDir, path.replace(/^~(?=\/|$)/, () => Deno.env.get("HOME") ?? "~"))
    );
  return {
    bwrap: await findBubblewrap(),
    read: absolute(config.sandbox_read),
    write: absolute(config.sandbox_write),
    network: config.sandbox_network ?? false,
  };
}
