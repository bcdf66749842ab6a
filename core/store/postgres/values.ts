// Values as they cross the wire, so that PostgreSQL gives back what SQLite would.

import { Buffer } from "node:buffer";
import type { Value } from "../query.ts";

// The ids of types, from pg_type.
const BOOLEAN = 16;
const BYTEA = 17;
const BIGINT = 20;
const INTEGER = 23;
const DOUBLE = 701;
const NUMERIC = 1700;

// PostgreSQL's text cannot hold NUL. So NUL is stored as the bytes 1 1, and the byte 1 as 1 2, which
// keeps the order. JSON holds neither. A lone surrogate becomes U+FFFD, as it does in SQLite.
// deno-lint-ignore no-control-regex
const [TO_ESCAPE, ESCAPED] = [/[\x00\x01]/g, /\x01[\x01\x02]/g];

export function widened(type: number): number {
  return type === INTEGER ? BIGINT : type;
}

export function encode(value: Value, type: number): string | Buffer | null {
  if (typeof value === "string") {
    return value.replace(TO_ESCAPE, (char) => char === "\x00" ? "\x01\x01" : "\x01\x02");
  }
  if (typeof value !== "number") {
    return value && Buffer.from(value.buffer, value.byteOffset, value.byteLength);
  }
  if (Number.isNaN(value)) return null;
  if (type !== BIGINT || Number.isSafeInteger(value)) return String(value);
  // SQLite compares an integer with any number, such as a bound of Infinity.
  return String(BigInt(Math.round(Math.max(-(2 ** 62), Math.min(value, 2 ** 62)))));
}

export function decode(cell: string | null, type: number): Value {
  if (cell === null) return null;
  switch (type) {
    case BIGINT:
    case INTEGER:
    case DOUBLE:
    case NUMERIC:
      return Number(cell);
    case BOOLEAN:
      return cell === "t" ? 1 : 0;
    case BYTEA:
      return new Uint8Array(Buffer.from(cell.slice(2), "hex"));
    default:
      return cell.replace(ESCAPED, (pair) => pair === "\x01\x01" ? "\x00" : "\x01");
  }
}
