import { extname } from "node:path";

export const PROMPT_EXTENSION = ".md";
/** It has a prompt's extension, but is treated as a state only if a tag names it. */
export const README_FILE = "README.md";
export const UNIX_SCRIPT_EXTENSION = ".sh";
export const WINDOWS_SCRIPT_EXTENSIONS: readonly string[] = [".ps1", ".bat"];

/** Runs are always on Unix. The authoring tools can look at a workflow as Windows would. */
export type Platform = "unix" | "windows";

export const SCRIPT_EXTENSIONS: Record<Platform, readonly string[]> = {
  unix: [UNIX_SCRIPT_EXTENSION],
  windows: WINDOWS_SCRIPT_EXTENSIONS,
};

export function runsOn(platform: Platform, name: string): boolean {
  return !isScriptFile(name) || SCRIPT_EXTENSIONS[platform].includes(extname(name));
}

export function isScriptFile(name: string): boolean {
  const extension = extname(name);
  return extension === UNIX_SCRIPT_EXTENSION || WINDOWS_SCRIPT_EXTENSIONS.includes(extension);
}

/** Whether a file is a state by its name alone. Any other is one only once a tag names it. */
export function isStateFile(name: string): boolean {
  return extname(name) === PROMPT_EXTENSION || isScriptFile(name);
}

export function withoutExtension(name: string): string {
  return name.slice(0, name.length - extname(name).length);
}

export function holdsSeparator(name: string): boolean {
  return name.includes("/") || name.includes("\\");
}
