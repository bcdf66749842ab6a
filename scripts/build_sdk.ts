// Bundles the SDK into dist/sdk.js, and writes its types, which begin at dist/sdk.d.ts.

import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { run } from "./run.ts";

const ENTRY = "sdk/mod.ts";
/** The SDK's types are derived from the last two. */
const SOURCE_DIRS = ["sdk", "protocol", "core/base"];
const TYPES_DIR = "sdk-types";
const STAMP_FILE = `dist/${TYPES_DIR}/sources.sha256`;

function filesUnder(dir: string, suffix: string): string[] {
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(suffix)).sort();
}

/** A test that is reading the last build must never see half a file. */
function writeWhole(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${Deno.pid}`, text);
  renameSync(`${path}.${Deno.pid}`, path);
}

/** tsc finds a declaration file by its name. Deno needs a script that points to it. */
function typedBy(declarations: string): string {
  return `// @ts-self-types="./${declarations}"\n`;
}

function hashOfSources(): string {
  const hash = createHash("sha256").update(Deno.version.deno);
  const sources = SOURCE_DIRS.flatMap((dir) =>
    filesUnder(dir, ".ts").map((name) => join(dir, name))
  );
  for (const path of [...sources, import.meta.filename!]) {
    hash.update(path).update(readFileSync(path));
  }
  return hash.digest("hex");
}

async function buildBundle(draftDir: string): Promise<void> {
  const draft = join(draftDir, "sdk.js");
  await run(Deno.execPath(), ["bundle", "-q", "--platform", "browser", "-o", draft, ENTRY]);
  writeWhole("dist/sdk.js", typedBy("sdk.d.ts") + readFileSync(draft, "utf8"));
}

async function buildTypes(draftDir: string): Promise<void> {
  await run(Deno.execPath(), ["transpile", "-q", "--declaration", "--outdir", draftDir, ENTRY]);
  // Only what the entry reaches is published. Users have no zod, so it must import no package.
  const reached = new Set(["mod.d.ts"]);
  for (const name of reached) {
    const text = readFileSync(join(draftDir, "sdk", name), "utf8")
      .replace(/^\/\/\/ <amd-module .*\n/, "")
      .replace(/("\.[^"]+)\.ts"/g, '$1.js"');
    for (const [, target = ""] of text.matchAll(/(?:from |import\()"([^"]+)"/g)) {
      const imported = join(dirname(name), target).replace(/js$/, "d.ts");
      if (!target.startsWith(".") || imported.startsWith("..")) {
        throw new Error(`The SDK's public types import ${target}, in ${name}`);
      }
      reached.add(imported);
    }
    const path = join("dist", TYPES_DIR, name);
    writeWhole(path, text);
    writeWhole(path.replace(/d\.ts$/, "js"), typedBy(basename(name)));
  }
  writeWhole("dist/sdk.d.ts", `export * from "./${TYPES_DIR}/mod.js";\n`);
}

// Writing the types takes seconds, and most builds leave the SDK as it was.
const stamp = hashOfSources();
const isBuilt = ["dist/sdk.js", "dist/sdk.d.ts", STAMP_FILE].every(existsSync);
if (!isBuilt || readFileSync(STAMP_FILE, "utf8") !== stamp) {
  const draftDir = Deno.makeTempDirSync();
  try {
    await Promise.all([buildBundle(draftDir), buildTypes(draftDir)]);
  } finally {
    rmSync(draftDir, { recursive: true });
  }
  writeWhole(STAMP_FILE, stamp);
}
