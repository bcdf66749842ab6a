import { dirname } from "node:path";
import { isAbsent, isDiskFull, type RetryWrite, statIfThere, writeOnce } from "../../base/files.ts";
import { KiB, MiB } from "../../base/limits.ts";

/** Of output longer than two halves, the first half and the last are kept. */
const HALF_BYTES = 32 * MiB;
const COPY_BUFFER_BYTES = 256 * KiB;
/** Buffered while the disk is full. The step keeps running, since it may free some space. */
const MAX_UNWRITTEN_BYTES = 1 * MiB;

/** A step's raw output. It waits out a full disk, and gives up quietly on any other trouble. */
export interface DebugLog {
  /** Returns a promise to wait for only when the disk is full and much output is buffered. */
  write(bytes: Uint8Array): void | Promise<void>;
  close(): Promise<void>;
}

/** The file's second half is a ring buffer, which `close` puts in order. No tail is in memory. */
export function openDebugLog(path: string, retryWrite: RetryWrite = writeOnce): DebugLog {
  let file: Deno.FsFile | undefined;
  let totalBytes = 0;
  let failed = false;
  const unwritten: Uint8Array[] = [];
  let unwrittenBytes = 0;

  function flush(): void {
    for (let bytes; !failed && (bytes = unwritten[0]);) {
      file ??= createPrivateFile(path);
      const spaceBytes = HALF_BYTES - totalBytes % HALF_BYTES;
      const writtenBytes = file.writeSync(bytes.subarray(0, spaceBytes));
      if (writtenBytes === bytes.length) unwritten.shift();
      else unwritten[0] = bytes.subarray(writtenBytes);
      unwrittenBytes -= writtenBytes;
      totalBytes += writtenBytes;
      if (writtenBytes === spaceBytes) file.seekSync(HALF_BYTES, Deno.SeekMode.Start);
    }
  }
  const flushWithRetry = () => retryWrite(flush).catch(() => void (failed = true));

  return {
    write(bytes) {
      if (failed) return;
      unwritten.push(bytes);
      unwrittenBytes += bytes.length;
      try {
        flush();
      } catch (error) {
        if (!isDiskFull(error)) return void (failed = true);
        // The pipe's reader uses its buffer again.
        unwritten.push(Uint8Array.from(unwritten.pop()!));
        if (unwrittenBytes > MAX_UNWRITTEN_BYTES) return flushWithRetry();
      }
    },
    async close() {
      if (unwrittenBytes > 0) await flushWithRetry();
      using written = file;
      if (!written || totalBytes <= 2 * HALF_BYTES) return;
      await unwindRing(written, totalBytes).catch(() => {});
    },
  };
}

/**
 * Calls `write`, and again if its folder had to be made. That is `debug/RUN`, and never a folder
 * above it: the project may have been moved from there.
 */
export function inDebugDir<T>(dir: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (!isAbsent(error) || !statIfThere(dirname(dirname(dir)))) throw error;
  }
  Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  return write();
}

function createPrivateFile(path: string): Deno.FsFile {
  const options = { read: true, write: true, create: true, truncate: true, mode: 0o600 };
  return inDebugDir(dirname(path), () => Deno.openSync(path, options));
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
