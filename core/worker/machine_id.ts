import { join } from "node:path";
import { statIfThere } from "../base/files.ts";
import { sha256, systemRandom } from "../base/ids.ts";
import { spawnBash } from "./processes/bash.ts";

/** The same for as long as the folder keeps its files, and another for a copy of it. */
export async function machineId(
  dir: string,
  { PATH = "" }: Record<string, string>,
): Promise<string> {
  const file = join(dir, "id");
  if (!statIfThere(file)) {
    Deno.writeTextFileSync(file, systemRandom.hex(32));
    // With another id after a power cut, its steps would wait until it was given up for lost.
    using written = Deno.openSync(file);
    written.syncSync();
  }
  const { stdout } = await spawnBash('printf %s "$HOSTNAME"', { env: { PATH }, stdout: "piped" })
    .output();
  const host = new TextDecoder().decode(stdout);
  const hash = sha256([host, dir, Deno.readTextFileSync(file)].join());
  return `${host.replace(/\..*|[^\w-]/g, "").slice(0, 64) || "worker"}-${hash.slice(0, 8)}`;
}
