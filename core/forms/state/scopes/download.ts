import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { RaylineError } from "../../../base/errors.ts";
import { removeIfThere } from "../../../base/files.ts";
import { sha256 } from "../../../base/ids.ts";
import { fetchOutgoing } from "../../../base/outgoing.ts";
import { inspect, MAX_SCOPE_BYTES, readBytes, tooLarge } from "./scope_file.ts";
import { problemAt } from "./problems.ts";
import { checkHash, hashInUrl } from "./location.ts";

const DOWNLOAD_TIMEOUT_MS = 120_000;

/** The zip at `url`, from the registry if an intact copy is there. */
export async function fetchZip(
  url: string,
  registryDir: string,
  timeoutMs: number = DOWNLOAD_TIMEOUT_MS,
): Promise<Uint8Array> {
  const hash = hashInUrl(url);
  const path = join(registryDir, `${hash}.zip`);
  const kept = inspect(path) && readBytes(path, MAX_SCOPE_BYTES);
  if (kept && sha256(kept) === hash) return kept;
  const bytes = await download(url, timeoutMs);
  checkHash(bytes, hash, url);
  await keep(path, bytes);
  return bytes;
}

async function download(url: string, timeoutMs: number): Promise<Uint8Array> {
  const failed = (reason: string): RaylineError =>
    problemAt({ file: url }, `the download failed: ${reason}`, "Check the address and the network");
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timeoutMs);
  try {
    const response = await fetchOutgoing(url, { signal: deadline.signal });
    if (response.status !== 200) {
      await response.body?.cancel();
      throw failed(`the server answered ${response.status}`);
    }
    const chunks: Uint8Array[] = [];
    let totalBytes = 0;
    for await (const chunk of response.body ?? []) {
      totalBytes += chunk.length;
      if (totalBytes > MAX_SCOPE_BYTES) throw tooLarge(url, MAX_SCOPE_BYTES);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    if (error instanceof RaylineError || error instanceof Deno.errors.NotCapable) throw error;
    if (deadline.signal.aborted) throw failed(`it took more than ${timeoutMs / 1000} s`);
    const { cause, message } = error as Error;
    throw failed(cause instanceof Error ? cause.message : message);
  } finally {
    clearTimeout(timer);
  }
}

/** Another process may want the same zip, and must find all of it or none. */
async function keep(path: string, bytes: Uint8Array): Promise<void> {
  await Deno.mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const partial = `${path}.${crypto.randomUUID()}.partial`;
  try {
    await Deno.writeFile(partial, bytes, { mode: 0o600, createNew: true });
    await Deno.rename(partial, path);
  } finally {
    removeIfThere(partial);
  }
}
