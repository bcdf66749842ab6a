import { sha256 } from "../../../base/ids.ts";
import { problemAt } from "./problems.ts";

const HASH_DIGITS = 64;

/** The SHA-256 that a zip's name promises, as it is written there. */
export function promisedHash(fileName: string, zip: string): string | undefined {
  const [hash, second] = (fileName.match(/[0-9a-f]+/gi) ?? [])
    .filter((digits) => digits.length >= HASH_DIGITS);
  if (hash === undefined || (hash.length === HASH_DIGITS && second === undefined)) return hash;
  throw problemAt(
    { file: zip },
    "the SHA-256 hash in its name is ambiguous",
    `Keep one run of exactly ${HASH_DIGITS} hex digits in the name, set off by - or _`,
  );
}

export function checkHash(bytes: Uint8Array, promised: string, zip: string): void {
  const actual = sha256(bytes);
  if (actual === promised.toLowerCase()) return;
  throw problemAt(
    { file: zip },
    `does not match the hash in its name: its SHA-256 is ${actual}`,
    "Get an intact copy, or rename it if you changed it yourself",
  );
}
