import { Buffer } from "node:buffer";
import { dirname, join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import { expect } from "expect";
import { explain, RaylineError } from "../../../core/base/errors.ts";
import { loadScope } from "../../../core/forms/state/scopes/load.ts";
import { serveOnLoopback } from "../../support/loopback.ts";

export type Files = Record<string, string | Uint8Array>;

/** A temporary folder of workflows. Its name holds a space and a non-ASCII letter on purpose. */
export function workshop(files: Files = {}) {
  const root = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "ray shöp " }));
  const source = { registryDir: join(root, "home", "registry") };
  const path = (name: string) => join(root, name);
  const write = (more: Files) => {
    for (const [name, content] of Object.entries(more)) {
      Deno.mkdirSync(dirname(path(name)), { recursive: true });
      Deno.writeFileSync(path(name), Buffer.from(content));
    }
  };
  write(files);
  return {
    root,
    source,
    path,
    write,
    remove: (name: string) => Deno.removeSync(path(name), { recursive: true }),
    load: (name: string) => loadScope(path(name), source),
    open: (location: string) => loadScope(location, source),
    [Symbol.dispose]: () => Deno.removeSync(root, { recursive: true }),
  };
}

/** The cause and fix with which `action` is refused. */
export async function problemOf(action: () => unknown): Promise<string> {
  try {
    await action();
  } catch (error) {
    if (!(error instanceof RaylineError)) throw error;
    expect(error.code).toBe("bad_workflow");
    expect(error.message).not.toMatch(/\.$/);
    expect(error.hint).toBeTruthy();
    return explain(error);
  }
  throw new Error("It was not refused");
}

/** Packed by hand, since a library would refuse to write the faulty archives that tests need. */
export function zipOf(
  files: Files,
  faults: { claimedBytes?: number; crc?: number; mode?: number } = {},
) {
  const bodies: Buffer[] = [];
  const directory: Buffer[] = [];
  let offset = 0;
  for (const [path, content] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(content)];
    const packed = deflateRawSync(data, { level: 1 });
    const shared = Buffer.concat([
      u16(20, 0, 8, 0, 33),
      u32(faults.crc ?? crc32(data), packed.length, faults.claimedBytes ?? data.length),
      u16(name.length, 0),
    ]);
    const attributes = (faults.mode ?? 0) * 0x10000;
    directory.push(
      u32(0x02014b50),
      u16(0x314),
      shared,
      u16(0, 0, 0),
      u32(attributes, offset),
      name,
    );
    bodies.push(Buffer.concat([u32(0x04034b50), shared, name, packed]));
    offset += bodies.at(-1)!.length;
  }
  const listing = Buffer.concat(directory);
  const end = [
    u32(0x06054b50),
    u16(0, 0, bodies.length, bodies.length),
    u32(listing.length, offset),
    u16(0),
  ];
  return Buffer.concat([...bodies, listing, ...end]);
}

const u16 = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
const u32 = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);

export function loopbackServer(answer: (path: string) => Response) {
  const requests: string[] = [];
  const server = serveOnLoopback((request) => {
    const { pathname } = new URL(request.url);
    requests.push(pathname);
    return answer(pathname);
  });
  return {
    origin: server.url,
    requests,
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}
