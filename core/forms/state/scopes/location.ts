// What a scope's location says by itself: its kind, its URL, and the hash in a zip's name.

import { unescape } from "node:querystring";
import { sha256 } from "../../../base/ids.ts";
import type { Scope } from "./scope.ts";
import { badWorkflow, problemAt, quote } from "./problems.ts";

export function kindOf(location: string): Scope["kind"] {
  if (hasScheme(location)) return "url";
  if (/\.zip$/i.test(location)) return "zip";
  return /\.ya?ml$/i.test(location) ? "yaml" : "directory";
}

export function hasScheme(text: string): boolean {
  return /^[a-z][a-z0-9+.-]*:\/\//i.test(text);
}

export function parseWebUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw badWorkflow(
    `${quote(text)} is not a valid http:// or https:// address`,
    "Use one of those two schemes, or a path",
  );
}

export function lastSegment(url: URL): string {
  return unescape(url.pathname.slice(url.pathname.lastIndexOf("/") + 1));
}

export function hashInUrl(location: string): string {
  const hash = hashInName(lastSegment(parseWebUrl(location)), location);
  if (hash !== undefined && hash === hash.toLowerCase()) return hash;
  throw problemAt(
    { file: location },
    "the address does not end in a name with the zip's SHA-256 hash in lower case",
    "Publish the zip under a name such as flow-<sha256>.zip",
  );
}

const HASH_DIGITS = 64;

/** The SHA-256 in a zip's name, as it is written there. */
export function hashInName(fileName: string, zip: string): string | undefined {
  const [hash, second] = (fileName.match(/[0-9a-f]+/gi) ?? [])
    .filter((digits) => digits.length >= HASH_DIGITS);
  if (hash === undefined || (hash.length === HASH_DIGITS && second === undefined)) return hash;
  throw problemAt(
    { file: zip },
    "the SHA-256 hash in its name is ambiguous",
    `Keep one run of exactly ${HASH_DIGITS} hex digits in the name, set off by - or _`,
  );
}

export function checkHash(bytes: Uint8Array, expected: string, zip: string): void {
  const actual = sha256(bytes);
  if (actual === expected.toLowerCase()) return;
  throw problemAt(
    { file: zip },
    `does not match the hash in its name: its SHA-256 is ${actual}`,
    "Get an intact copy, or rename it if you changed it yourself",
  );
}
