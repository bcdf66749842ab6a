import { basename, dirname, resolve } from "node:path";
import { hashInUrl, hasScheme, kindOf, lastSegment, parseWebUrl } from "./location.ts";
import { type ScopeSource, withStates } from "./load.ts";
import { badWorkflow, quote } from "./problems.ts";
import {
  entryState,
  PROMPT_EXTENSION,
  README_FILE,
  resolveState,
  type Scope,
  stateNames,
  UNIX_SCRIPT_EXTENSION,
} from "./scope.ts";
import { inspect, noWorkflowAt } from "./scope_file.ts";

const MAX_LOCATOR_CHARS = 4096;

/** Where a locator was written: on the command line, or in a tag of `scope`. */
export type Origin = ({ cwd: string } | { scope: Scope }) & {
  /** Lets a run reach a workflow that it holds a copy of, though the files are gone. */
  isPinned?: (location: string) => boolean;
};

export interface Located {
  location: string;
  /** Unset for the entry state. Not resolved yet. */
  state?: string;
}

export function locate(locator: string, from: Origin): Located {
  if (locator === "" || locator.includes("\0")) {
    throw badWorkflow(`${quote(locator)} cannot name a workflow`, "Give the path of one");
  }
  if (locator.length > MAX_LOCATOR_CHARS) {
    throw badWorkflow(
      `${quote(locator)} cannot name a workflow`,
      `Give a path of at most ${MAX_LOCATOR_CHARS} characters`,
    );
  }
  if ("cwd" in from) {
    return hasScheme(locator)
      ? locateUrl(parseWebUrl(locator))
      : locatePath(locator, from.cwd, from);
  }
  const path = locator.replaceAll("\\", "/");
  if (hasScheme(path)) throw absoluteUrl(locator);
  if (from.scope.kind !== "url") return locatePath(path, from.scope.location, from);

  const own = parseWebUrl(from.scope.location);
  const url = parseWebUrl(path, new URL(`${own.pathname}/`, own));
  if (url.origin !== own.origin) throw absoluteUrl(locator);
  const located = locateUrl(url);
  // A relative address loses the query, which is part of this scope's location.
  const isOwn = new URL(located.location).pathname === own.pathname;
  return isOwn ? { ...located, location: from.scope.location } : located;
}

export async function openLocator(
  locator: string,
  from: Origin,
  open: (location: string) => Promise<Scope>,
  source: ScopeSource,
): Promise<{ scope: Scope; state: string }> {
  const { location, state } = locate(locator, from);
  const opened = await open(location);
  if (state === undefined) return { scope: opened, state: entryState(opened) };
  const scope = await withStates(opened, [state], source);
  // In a folder of workflows, `flows/typo` was meant as one of them and not as a state.
  if (stateNames(scope).every((name) => name === README_FILE)) {
    throw noWorkflowAt(`${location}/${state}`);
  }
  return { scope, state: resolveState(scope, state) };
}

function locatePath(locator: string, base: string, { isPinned }: Origin): Located {
  const path = resolve(base, locator);
  const parent = dirname(path);
  const asState = { location: parent, state: basename(path) };
  if (isPinned?.(path) || inspect(path)?.isDirectory) return { location: path };
  if (kindOf(parent) !== "directory" && !inspect(parent)?.isDirectory) return asState;
  if (kindOf(path) !== "directory" || locator.endsWith("/")) return { location: path };
  // A bare word is far more often a mistyped workflow than a state of the current folder.
  const isState = isPinned?.(parent) ||
    (locator.includes("/") ? inspect(parent)?.isDirectory : hasStateFile(path));
  return isState ? asState : { location: path };
}

function hasStateFile(path: string): boolean {
  return ["", PROMPT_EXTENSION, UNIX_SCRIPT_EXTENSION].some((ending) => inspect(path + ending));
}

function locateUrl(url: URL): Located {
  url.hash = "";
  if (url.pathname.endsWith("/")) url.pathname = url.pathname.slice(0, -1);
  const parent = new URL(url);
  parent.pathname = dirname(url.pathname);
  const namesState = kindOf(parent.pathname) === "zip" && kindOf(url.pathname) !== "zip";
  const location = namesState ? parent.href : url.href;
  hashInUrl(location);
  return namesState ? { location, state: lastSegment(url) } : { location };
}

function absoluteUrl(locator: string): Error {
  return badWorkflow(
    `A tag cannot hold an absolute URL such as ${quote(locator)}`,
    "Name the workflow relative to this one, as in ../other.zip",
  );
}
