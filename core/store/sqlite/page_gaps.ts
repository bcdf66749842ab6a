// `secure_delete` overwrites a row where it lies when it is deleted. But when SQLite rebalances a
// tree it leaves old copies of the rows that it moved in the unused middle of their former pages,
// where an erased user's data would stay readable. So they are zeroed here.
//
// SQLite has no cheap way to do it. With SQLite 3.53 and the rows of tests/records/wiping_test.ts,
// the same copies were left after a checkpoint, incremental or full auto-vacuum, a rollback
// journal, overwriting the rows before deleting them, REINDEX, and a backup to a new file. Only
// VACUUM and copying every table drop them. Both rewrite the whole store to erase one run, and
// Deno refuses VACUUM under our permissions.
//
// The layout is that of sqlite.org/fileformat.html. No byte that SQLite reads is changed, so a
// crash or a torn write harms nothing.

import { Buffer } from "node:buffer";

const FILE_HEADER_BYTES = 100;
const MAP_ENTRY_BYTES = 5;
const FIRST_MAP_PAGE = 2;
/** What a pointer map calls the root of a tree, and its other pages. */
const TREE_PAGE_TYPES = [1, 5];
/** By a tree page's first byte: two kinds of interior page, and two of leaf. */
const PAGE_HEADER_BYTES: Record<number, number> = { 2: 12, 5: 12, 10: 8, 13: 8 };

const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
const FRAMES_READ_AT_ONCE = 64;
const PAGES_READ_AT_ONCE = 16;

/**
 * Wipes the gaps of `pages`, which are numbered from 1 and in rising order. The caller must hold
 * the write lock, with all of the log checkpointed. Tells whether it wrote anything.
 */
export function wipeGaps(file: Deno.FsFile, pages: Iterable<number>): boolean {
  const header = readAt(file, 0, Buffer.alloc(FILE_HEADER_BYTES));
  const pageBytes = fromU16(header.readUint16BE(16));
  const usableBytes = pageBytes - header.readUint8(20);
  const hasPointerMaps = header.readUint32BE(52) !== 0;
  // With smaller pages, a map may be moved aside by the lock page.
  if (!hasPointerMaps || pageBytes < 2048) return false;
  const pagesPerMap = Math.floor(usableBytes / MAP_ENTRY_BYTES) + 1;
  const mapBuffer = Buffer.alloc(pageBytes);
  const readPage = pageReader(file, pageBytes);
  const zeros = Buffer.alloc(pageBytes);
  let map: { page: number; entries: Buffer } | undefined;
  let hasWritten = false;
  for (const page of pages) {
    const index = (page - FIRST_MAP_PAGE) % pagesPerMap;
    if (index <= 0) continue;
    if (map?.page !== page - index) {
      map = {
        page: page - index,
        entries: readAt(file, (page - index - 1) * pageBytes, mapBuffer),
      };
    }
    if (!TREE_PAGE_TYPES.includes(map.entries[(index - 1) * MAP_ENTRY_BYTES] ?? 0)) continue;
    const pageAt = (page - 1) * pageBytes;
    // A page that the log holds may since have been cut off the file's end.
    const bytes = readPage(page).subarray(0, usableBytes);
    const headerBytes = PAGE_HEADER_BYTES[bytes[0] ?? 0];
    if (headerBytes === undefined) continue;
    const gapAt = headerBytes + 2 * bytes.readUint16BE(3);
    const gap = bytes.subarray(gapAt, fromU16(bytes.readUint16BE(5)));
    const blank = zeros.subarray(0, gap.length);
    if (gap.equals(blank)) continue;
    file.seekSync(pageAt + gapAt, Deno.SeekMode.Start);
    for (let written = 0; written < blank.length;) {
      written += file.writeSync(blank.subarray(written));
    }
    hasWritten = true;
  }
  return hasWritten;
}

/** For pages in rising order. It reads ahead, since those that were written are mostly neighbours. */
function pageReader(file: Deno.FsFile, pageBytes: number): (page: number) => Buffer {
  const buffer = Buffer.alloc(PAGES_READ_AT_ONCE * pageBytes);
  let [first, bytes]: [number, Buffer] = [-Infinity, buffer];
  return (page) => {
    if (page >= first + PAGES_READ_AT_ONCE) {
      [first, bytes] = [page, readAt(file, (page - 1) * pageBytes, buffer)];
    }
    return bytes.subarray((page - first) * pageBytes, (page - first + 1) * pageBytes);
  };
}

/** A place in a write-ahead log. Its salt changes whenever it starts over. */
export type LogMark = { salt: string; frames: number };

/** The pages in the log's first `frames` frames, in rising order, but for those before `since`. */
export function pagesInLog(
  logPath: string,
  frames: number,
  since: LogMark | undefined,
): { pages: Uint32Array; mark: LogMark } {
  // SQLite holds no lock on this file, so it is safe to close.
  using log = Deno.openSync(logPath);
  const header = readAt(log, 0, Buffer.alloc(LOG_HEADER_BYTES));
  const salt = header.toString("hex", 16, 24);
  const frameBytes = FRAME_HEADER_BYTES + header.readUint32BE(8);
  const pages = new Set<number>();
  let buffer: Buffer | undefined;
  for (let next = since?.salt === salt ? since.frames : 0; next < frames;) {
    buffer ??= Buffer.alloc(FRAMES_READ_AT_ONCE * frameBytes);
    const bytes = readAt(log, LOG_HEADER_BYTES + next * frameBytes, buffer);
    for (let at = 0; at < buffer.length && next < frames; at += frameBytes, next++) {
      pages.add(bytes.readUint32BE(at));
    }
  }
  return { pages: Uint32Array.from(pages).sort(), mark: { salt, frames } };
}

/** 65536 does not fit two bytes, and is written as 0 or 1. */
function fromU16(value: number): number {
  return value <= 1 ? 65536 : value;
}

/** Gives the part of `into` that the file had bytes for. */
function readAt(file: Deno.FsFile, position: number, into: Buffer): Buffer {
  file.seekSync(position, Deno.SeekMode.Start);
  let length = 0;
  while (length < into.length) {
    const read = file.readSync(length === 0 ? into : into.subarray(length));
    if (read === null) return into.subarray(0, length);
    length += read;
  }
  return into;
}
