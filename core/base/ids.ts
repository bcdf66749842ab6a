// What ids are made from: random digits, or a hash of the content.

import { Buffer } from "node:buffer";
import { hash, randomBytes, timingSafeEqual } from "node:crypto";

/** The one source of randomness, so that tests can seed it. */
export interface Random {
  hex(digits: number): string;
}

let pool = "";

export const systemRandom: Random = {
  hex(digits) {
    // One call to the system serves many ids.
    if (pool.length < digits) pool = randomBytes(2048).toString("hex");
    const taken = pool.slice(0, digits);
    pool = pool.slice(digits);
    return taken;
  },
};

export function decimalDigits(random: Random, count: number): string {
  return String(parseInt(random.hex(12), 16) % 10 ** count).padStart(count, "0");
}

/** Ids that sort by time go to the end of an index, however large it has grown. */
export function timeOrderedHex(random: Random, nowMs: number, digits: number): string {
  return nowMs.toString(16).padStart(12, "0") + random.hex(digits - 12);
}

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

/** Compares in constant time, also when the lengths differ. */
export function isSameSecret(sent: string, expected: string): boolean {
  const [theirs, ours] = [Buffer.from(sent), Buffer.from(expected)];
  const isSameLength = theirs.length === ours.length;
  return timingSafeEqual(isSameLength ? theirs : ours, ours) && isSameLength;
}
