// The only importer of zip.js. Import this file dynamically: most runs never meet a zip.
// Nothing is ever unpacked to disk.

import { Buffer } from "node:buffer";
import type { FileEntry } from "@zip.js/zip.js/lib/zip-core-custom.js";
import { RaylineError } from "../../../base/errors.ts";
import {
  inMiB,
  MAX_FILE_BYTES,
  MAX_SCOPE_BYTES,
  MAX_SCOPE_FILES,
  type ScopeFile,
  tooLarge,
  type Wanted,
} from "./scope_file.ts";
import { problemAt, quote } from "./problems.ts";

const { Uint8ArrayReader, ZipReader } = await import("@zip.js/zip.js/lib/zip-core-custom.js");

/** `zip` names the archive in messages. */
export async function readZip(
  bytes: Uint8Array,
  zip: string,
  wanted: Wanted,
): Promise<ScopeFile[]> {
  const entries = await fileEntries(bytes, zip);
  const names = flatNames(entries.map(({ filename }) => filename), zip);
  const files: ScopeFile[] = [];
  let totalBytes = 0;
  for (const [index, entry] of entries.entries()) {
    const name = names[index]!;
    const isKept = wanted(name);
    const chunks: Uint8Array[] = [];
    let fileBytes = 0;
    // Unwanted files are unpacked too, since a header may lie about a size or hide damage.
    const sink = new WritableStream<Uint8Array>({
      write(chunk): void {
        totalBytes += chunk.length;
        fileBytes += chunk.length;
        if (totalBytes > MAX_SCOPE_BYTES) throw unpacksTooFar(zip);
        if (isKept && fileBytes <= MAX_FILE_BYTES) chunks.push(chunk);
      },
    });
    await entry.getData(sink).catch((error: unknown) => Promise.reject(damaged(zip, error)));
    if (!isKept) continue;
    const file = `${zip}/${name}`;
    const problem = entry.symlink
      ? problemAt({ file }, "is a link", "Pack the file itself")
      : fileBytes > MAX_FILE_BYTES && tooLarge(file, MAX_FILE_BYTES);
    files.push({ name, content: problem || Buffer.concat(chunks) });
  }
  return files;
}

/** Whether a file of this name is at the root or one folder down. It unpacks nothing. */
export async function zipHolds(bytes: Uint8Array, zip: string, name: string): Promise<boolean> {
  const paths = (await fileEntries(bytes, zip)).map(({ filename }) => segmentsOf(filename));
  return paths.some((segments) => segments.length <= 2 && segments.at(-1) === name);
}

async function fileEntries(bytes: Uint8Array, zip: string): Promise<FileEntry[]> {
  const reader = new ZipReader(new Uint8ArrayReader(bytes), {
    useWebWorkers: false,
    checkCrc32: true,
    // Our own check names the entry.
    filenameValidation: "tolerant",
  });
  const files: FileEntry[] = [];
  let count = 0;
  let declaredBytes = 0;
  try {
    for await (const entry of reader.getEntriesGenerator()) {
      if (++count > MAX_SCOPE_FILES) {
        const cause = `has more than ${MAX_SCOPE_FILES} entries`;
        throw problemAt({ file: zip }, cause, "Pack only the workflow's own files");
      }
      checkStaysInside(entry.filename, zip);
      if (entry.directory || entry.filename.endsWith("\\") || isFinderMetadata(entry.filename)) {
        continue;
      }
      declaredBytes += entry.uncompressedSize;
      if (declaredBytes > MAX_SCOPE_BYTES) throw unpacksTooFar(zip);
      files.push(entry);
    }
  } catch (error) {
    throw damaged(zip, error);
  }
  return files;
}

function unpacksTooFar(zip: string): RaylineError {
  const cause = `unpacks to more than the limit of ${inMiB(MAX_SCOPE_BYTES)}`;
  return problemAt({ file: zip }, cause, "Keep bulky data in files outside the workflow");
}

function damaged(zip: string, error: unknown): RaylineError {
  if (error instanceof RaylineError) return error;
  const cause = `is corrupt or not a zip: ${error instanceof Error ? error.message : error}`;
  return problemAt({ file: zip }, cause, "Fetch or pack it again, without a password");
}

/** An entry's folders and name. Some Windows tools separate them with backslashes. */
function segmentsOf(entryPath: string): string[] {
  return entryPath.split(/[/\\]/).filter((segment) => segment !== "" && segment !== ".");
}

function checkStaysInside(entryPath: string, zip: string): void {
  if (/^([/\\]|[a-z]:[/\\])/i.test(entryPath) || segmentsOf(entryPath).includes("..")) {
    const cause = `the entry ${quote(entryPath)} points outside the archive`;
    throw problemAt({ file: zip }, cause, "Pack it again from inside the workflow's folder");
  }
}

/** What the macOS Finder adds to an archive unasked. */
function isFinderMetadata(entryPath: string): boolean {
  const segments = segmentsOf(entryPath);
  const name = segments.at(-1) ?? "";
  return segments.includes("__MACOSX") || name === ".DS_Store" || name.startsWith("._");
}

/** The bare name of each file, provided that they all lie side by side. */
function flatNames(filePaths: string[], zip: string): string[] {
  const refuse = (cause: string): Error =>
    problemAt({ file: zip }, cause, "Put every file at the zip's root, or all in one folder");
  if (filePaths.length === 0) throw refuse("the archive holds no files");
  const names = new Set<string>();
  let sharedFolder: string | undefined;
  for (const path of filePaths) {
    const segments = segmentsOf(path);
    const name = segments.pop() ?? "";
    if (segments.length > 1) throw refuse(`${quote(path)} is nested too deep`);
    const folder = segments[0] ?? "";
    sharedFolder ??= folder;
    if (folder !== sharedFolder) {
      throw refuse(`${quote(filePaths[0]!)} and ${quote(path)} are in different folders`);
    }
    if (names.has(name)) throw refuse(`${quote(path)} is in the archive twice`);
    names.add(name);
  }
  return [...names];
}
