// `secure_delete` overwrites a row where it lies when it is deleted. But when SQLite rebalances a
// tree it leaves old copies of the rows that it moved in the unused middle of their former pages,
// and only VACUUM, which our permissions refuse, would drop those. So they are zeroed here.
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

/**
 * Wipes one slice: a pointer map and the pages that it describes. The caller must hold the
 * database still. Returns whether there may be another slice.
 */
export function wipeGaps(file: Deno.FsFile, slice: number): boolean {
  const header = readAt(file, 0, FILE_HEADER_BYTES);
  const pageBytes = fromU16(header.readUint16BE(16));
  const usableBytes = pageBytes - header.readUint8(20);
  const hasPointerMaps = header.readUint32BE(52) !== 0;
  // With smaller pages, a map may be moved aside by the lock page.
  if (!hasPointerMaps || pageBytes < 2048) return false;
  const sliceBytes = (Math.floor(usableBytes / MAP_ENTRY_BYTES) + 1) * pageBytes;
  const sliceAt = (FIRST_MAP_PAGE - 1) * pageBytes + slice * sliceBytes;
  const pages = readAt(file, sliceAt, sliceBytes);
  const zeros = Buffer.alloc(pageBytes);
  for (let index = 1; (index + 1) * pageBytes <= pages.length; index++) {
    if (!TREE_PAGE_TYPES.includes(pages.readUint8((index - 1) * MAP_ENTRY_BYTES))) continue;
    const page = pages.subarray(index * pageBytes, index * pageBytes + usableBytes);
    const headerBytes = PAGE_HEADER_BYTES[page.readUint8(0)];
    if (headerBytes === undefined) continue;
    const gapAt = headerBytes + 2 * page.readUint16BE(3);
    const gap = page.subarray(gapAt, fromU16(page.readUint16BE(5)));
    const blank = zeros.subarray(0, gap.length);
    if (gap.equals(blank)) continue;
    file.seekSync(sliceAt + index * pageBytes + gapAt, Deno.SeekMode.Start);
    for (let written = 0; written < blank.length;) {
      written += file.writeSync(blank.subarray(written));
    }
  }
  return pages.length === sliceBytes;
}

/** 65536 does not fit two bytes, and is written as 0 or 1. */
function fromU16(value: number): number {
  return value <= 1 ? 65536 : value;
}

function readAt(file: Deno.FsFile, position: number, maxBytes: number): Buffer {
  const bytes = Buffer.allocUnsafe(maxBytes);
  file.seekSync(position, Deno.SeekMode.Start);
  let length = 0;
  while (length < maxBytes) {
    const read = file.readSync(bytes.subarray(length));
    if (read === null) break;
    length += read;
  }
  return bytes.subarray(0, length);
}
