// Runs every *_test.ts file: `deno task test [FOLDER...] [FLAG...]`. The flags go to `deno test`.
//
// Deno gives each test file an isolate, which loads and warms up all of ray again, and starts a
// Chromium of its own. So this writes modules that each import several files of one folder, and
// tests those. A test must therefore put back any global or prototype that it changes.

import { globSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { HAS_POSTGRES, SERVER_VARIABLE, startServer } from "./support/postgres.ts";

/** These start first, so that no core is idle at the end while one of them finishes. */
const SLOWEST_FOLDERS = [
  "workers",
  "end-to-end",
  "browser",
  "standbys",
  "promises",
  "docs",
  "simulation",
  "backends",
  "workspaces",
];
const MAX_FILES_PER_GROUP = 16;

const testsDir = import.meta.dirname;
const firstFlag = [...Deno.args, "-"].findIndex((arg) => arg.startsWith("-"));
const [folders, flags] = [Deno.args.slice(0, firstFlag), Deno.args.slice(firstFlag)];

const files = (folders.length > 0 ? folders : [testsDir]).flatMap((folder) => {
  const found = globSync("**/*_test.{ts,tsx}", { cwd: folder });
  if (found.length === 0) throw new Error(`${folder} is not a folder with tests in it`);
  return found.sort().map((name) => resolve(folder, name));
});
const byFolder = Map.groupBy(files, (file) => relative(testsDir, file).split("/")[0]);

const groupsDir = Deno.makeTempDirSync({ prefix: "ray-tests-" });
const groups = [];
for (const folder of new Set([...SLOWEST_FOLDERS, ...byFolder.keys()])) {
  const members = byFolder.get(folder) ?? [];
  const count = Math.ceil(members.length / MAX_FILES_PER_GROUP);
  for (const group of Map.groupBy(members, (_, index) => index % count).values()) {
    // Deno starts them in the order of their names.
    const path = join(groupsDir, `${String(groups.length).padStart(2, "0")}-${folder}.js`);
    const imports = group.map((file) => `import ${JSON.stringify(pathToFileURL(file))};\n`);
    Deno.writeTextFileSync(path, imports.join(""));
    groups.push(path);
  }
}

const postgres = HAS_POSTGRES ? startServer() : undefined;
if (postgres) Deno.env.set(SERVER_VARIABLE, postgres.url);
const { code } = await new Deno.Command(Deno.execPath(), {
  args: ["test", "-A", "--no-check", "--parallel", "--config=deno.json", ...flags, ...groups],
  // The tests often wait for a process, so it takes more jobs than cores to keep those busy.
  env: { DENO_JOBS: Deno.env.get("DENO_JOBS") ?? String(navigator.hardwareConcurrency + 3) },
}).spawn().status;
await postgres?.[Symbol.asyncDispose]();
Deno.removeSync(groupsDir, { recursive: true });
Deno.exit(code);
