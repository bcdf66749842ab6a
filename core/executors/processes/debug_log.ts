import { dirname } from "node:path";
import { KiB, MiB } from "../../limits.ts";

/** Of output longer than two halves, the first half and the last are kept. */
const HALF_BYTES = 32 * MiB;
const COPY_BUFFER_BYTES = 256 * KiB;

/** A step's raw output. It is only an aid, so it gives up quietly when it cannot be written. */
export interface DebugLog {
  write(bytes: Uint8Array): void;
  close(): Promise<void>;
}

/** The file's second half is a ring, which `close` puts in order, so no tail is held in memory. */
export function openDebugLog(path: string): DebugLog {
  let file: Deno.FsFile | undefined;
  let totalBytes = 0;
  let failed = false;

  return {
    write(bytes) {
      if (failed) return;
      try {
        file ??= createPrivateFile(path);
        while (bytes.length > 0) {
          const roomBytes = HALF_BYTES - totalBytes % HALF_BYTES;
          const writtenBytes = file.writeSync(bytes.subarray(0, roomBytes));
          bytes = bytes.subarray(writtenBytes);
          totalBytes += writtenBytes;
          if (writtenBytes === roomBytes) file.seekSync(HALF_BYTES, Deno.SeekMode.Start);
        }
      } catch {
        failed = true;
      }
    },
    async close() {
      using written = file;
      if (!written || totalBytes <= 2 * HALF_BYTES) return;
      await unwindRing(written, totalBytes).catch(() => {});
    },
  };
}

function createPrivateFile(path: string): Deno.FsFile {
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  return Deno.openSync(path, {
    read: true,
    write: true,
    create: true,
    truncate: true,
    mode: 0o600,
  });
}

/** Moves the ring's newer part behind its older one, then closes the gap but for a notice. */
async function unwindRing(file: Deno.FsFile, totalBytes: number): Promise<void> {
  const notice = new TextEncoder().encode(`\n[the middle of ${totalBytes} bytes is left out]\n`);
  const newerBytes = totalBytes % HALF_BYTES;
  await copyWithin(file, HALF_BYTES, 2 * HALF_BYTES, newerBytes);
  await copyWithin(file, HALF_BYTES + newerBytes, HALF_BYTES, HALF_BYTES);
  await file.truncate(2 * HALF_BYTES);
  await writeAt(file, HALF_BYTES - notice.length, notice);
}

async function copyWithin(
  file: Deno.FsFile,
  from: number,
  to: number,
  lengthBytes: number,
): Promise<void> {
  const buffer = new Uint8Array(COPY_BUFFER_BYTES);
  for (let doneBytes = 0; doneBytes < lengthBytes;) {
    await file.seek(from + doneBytes, Deno.SeekMode.Start);
    const readBytes = await file.read(buffer.subarray(0, lengthBytes - doneBytes));
    if (readBytes === null) return;
    doneBytes += await writeAt(file, to + doneBytes, buffer.subarray(0, readBytes));
  }
}

async function writeAt(file: Deno.FsFile, offset: number, bytes: Uint8Array): Promise<number> {
  await file.seek(offset, Deno.SeekMode.Start);
  return file.write(bytes);
}
