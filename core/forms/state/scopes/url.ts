import { unescape } from "node:querystring";
import { badWorkflow, problemAt, quote } from "./problems.ts";
import { promisedHash } from "./zip_hash.ts";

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
  const hash = promisedHash(lastSegment(parseWebUrl(location)), location);
  if (hash !== undefined && hash === hash.toLowerCase()) return hash;
  throw problemAt(
    { file: location },
    "the address does not end in a name with the zip's SHA-256 hash in lower case",
    "Publish the zip under a name such as flow-<sha256>.zip",
  );
}
