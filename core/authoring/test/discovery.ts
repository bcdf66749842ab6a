// Where tests live: `flow/tests/*.yaml` for a folder, and `flow.test.yaml` or `flow.NAME.test.yaml`
// beside `flow.yaml` or `flow.zip`.

import { basename, dirname, extname, join } from "node:path";
import { RaylineError } from "../../base/errors.ts";
import { isWorkflow, TEST_SUFFIX } from "../../forms/state/scopes/discovery.ts";
import { kindOf } from "../../forms/state/scopes/location.ts";
import { MANIFEST_FILE } from "../../forms/state/scopes/manifest.ts";
import { unreadable } from "../../forms/state/scopes/problems.ts";
import { ENTRY_NAMES } from "../../forms/state/scopes/scope.ts";
import { inspect } from "../../forms/state/scopes/scope_file.ts";

const TESTS_FOLDER = "tests";
const WORKFLOW_MARKS = [MANIFEST_FILE, ...ENTRY_NAMES.flatMap((n) => [`${n}.sh`, `${n}.md`])];

export interface Suite {
  /** The workflow's location. */
  location: string;
  files: string[];
  /** Whether these are all of its tests. */
  isWhole: boolean;
}

/** Each path is a test, a workflow, or a folder to search. */
export async function findSuites(paths: string[]): Promise<Suite[]> {
  const suites = new Map<string, Suite>();
  for (const path of paths) {
    const found = (await suitesAt(path)).filter(({ files }) => files.length > 0);
    if (found.length === 0) throw noTests(`There are no tests for ${path}`);
    for (const { location, files, isWhole } of found) {
      const earlier = suites.get(location);
      suites.set(location, {
        location,
        files: [...new Set([...earlier?.files ?? [], ...files])],
        isWhole: isWhole || (earlier?.isWhole ?? false),
      });
    }
  }
  return [...suites.values()];
}

/** What testing `path` may read: a workflow reaches its siblings through the folder above it. */
export function folderNeededFor(path: string): string {
  const folder = kindOf(path) === "directory" ? path : dirname(path);
  if (basename(folder) === TESTS_FOLDER) return dirname(dirname(folder));
  return isReadableWorkflow(folder) ? dirname(folder) : folder;
}

async function suitesAt(path: string): Promise<Suite[]> {
  const info = inspect(path);
  if (!info) throw noTests(`There is nothing at ${path}`);
  const parent = dirname(path);
  if (info.isDirectory) {
    return isTestsFolder(path) ? [folderSuite(parent)] : await search(path);
  }
  if (isTestsFolder(parent)) return [{ location: dirname(parent), files: [path], isWhole: false }];
  const beside = suitesBeside(parent, list(parent));
  if (!TEST_SUFFIX.test(path)) return beside.filter(({ location }) => location === path);
  const suite = beside.find(({ files }) => files.includes(path));
  if (!suite) throw noTests(`${path} is beside no workflow of its name`);
  return [{ ...suite, files: [path], isWhole: false }];
}

async function search(folder: string): Promise<Suite[]> {
  const entries = list(folder);
  const isOne = isWorkflowFolder(folder);
  const suites = isOne ? [folderSuite(folder)] : [];
  for (const suite of suitesBeside(folder, entries)) {
    // Other tools name their files so too, as in compose.test.yaml.
    if (kindOf(suite.location) === "zip" || await isWorkflow(suite.location)) suites.push(suite);
  }
  for (const { name, isDirectory, isSymlink } of entries) {
    const path = join(folder, name);
    if (name === "node_modules" || (isOne && name === TESTS_FOLDER)) continue;
    if (isDirectory) suites.push(...await search(path).catch(skipUnreadable));
    // A link may lead in a circle, so nothing below it is searched.
    else if (isSymlink && isReadableWorkflow(path)) suites.push(folderSuite(path));
  }
  return suites;
}

function skipUnreadable(error: unknown): Suite[] {
  if (error instanceof RaylineError) return [];
  throw error;
}

function isReadableWorkflow(path: string): boolean {
  try {
    return isWorkflowFolder(path);
  } catch {
    return false;
  }
}

function isWorkflowFolder(folder: string): boolean {
  return WORKFLOW_MARKS.some((name) => inspect(join(folder, name)));
}

function isTestsFolder(folder: string): boolean {
  return basename(folder) === TESTS_FOLDER && isWorkflowFolder(dirname(folder));
}

function folderSuite(location: string): Suite {
  const folder = join(location, TESTS_FOLDER);
  const files = (inspect(folder)?.isDirectory ? list(folder) : [])
    .filter(({ name, isDirectory }) => !isDirectory && kindOf(name) === "yaml")
    .map(({ name }) => join(folder, name));
  return { location, files, isWhole: true };
}

function suitesBeside(folder: string, entries: Deno.DirEntry[]): Suite[] {
  const names = entries.filter(({ isDirectory }) => !isDirectory).map(({ name }) => name);
  const suites = Map.groupBy(
    names.filter((name) => kindOf(name) !== "directory" && !TEST_SUFFIX.test(name))
      .map((name): Suite => ({ location: join(folder, name), files: [], isWhole: true })),
    ({ location }) => basename(location, extname(location)),
  );
  for (const name of names.filter((name) => TEST_SUFFIX.test(name))) {
    let stem = name.replace(TEST_SUFFIX, "");
    while (!suites.has(stem) && extname(stem) !== "") stem = basename(stem, extname(stem));
    for (const suite of suites.get(stem) ?? []) suite.files.push(join(folder, name));
  }
  return [...suites.values()].flat().filter(({ files }) => files.length > 0);
}

function list(folder: string): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(folder)].filter(({ name }) => !name.startsWith("."))
      .sort((a, b) => a.name < b.name ? -1 : 1);
  } catch (error) {
    throw unreadable(folder, error);
  }
}

function noTests(message: string): RaylineError {
  return new RaylineError({
    code: "not_found",
    message,
    hint: "A test is FLOW/tests/NAME.yaml for a folder, or FLOW.NAME.test.yaml beside FLOW.yaml",
  });
}
