import { problemAt, quote } from "./problems.ts";

/** An entry's folders and name. Some Windows tools separate them with backslashes. */
export function segmentsOf(entryPath: string): string[] {
  return entryPath.split(/[/\\]/).filter((segment) => segment !== "" && segment !== ".");
}

export function checkStaysInside(entryPath: string, zip: string): void {
  if (/^([/\\]|[a-z]:[/\\])/i.test(entryPath) || segmentsOf(entryPath).includes("..")) {
    const cause = `the entry ${quote(entryPath)} points outside the archive`;
    throw problemAt({ file: zip }, cause, "Pack it again from inside the workflow's folder");
  }
}

/** What the macOS Finder adds to an archive unasked. */
export function isFinderLitter(entryPath: string): boolean {
  const segments = segmentsOf(entryPath);
  const name = segments.at(-1) ?? "";
  return segments.includes("__MACOSX") || name === ".DS_Store" || name.startsWith("._");
}

/** The bare name of each file, provided that they all lie side by side. */
export function flatNames(filePaths: string[], zip: string): string[] {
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
