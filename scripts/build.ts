// Bundles the program into dist/ray.js, beside the SDK.
//
// Deno and V8 each keep the whole source in memory, and read it at every start. So Deno's bundle
// passes through esbuild, which drops whitespace and long names, and packs heavy libraries as data.

import { Buffer } from "node:buffer";
import { fileURLToPath } from "node:url";
import { deflateSync } from "node:zlib";
import * as esbuild from "esbuild";
import { examples } from "../cli/examples.ts";
import { manual } from "../cli/manual.ts";
import { packJson } from "../core/base/packed_json.ts";
import { run } from "./run.ts";

const MCP_ENTRIES = ["@modelcontextprotocol/server", "@modelcontextprotocol/server/stdio"];

/** These are reached only through `import()`, and are unpacked then. */
const PACKED_UNTIL_IMPORTED = [
  "@agentclientprotocol/sdk/unstable",
  "@dagrejs/dagre",
  ...MCP_ENTRIES,
  "@pydantic/genai-prices",
  "@zip.js/zip.js/lib/zip-core-custom.js",
  "file-type",
  "protobufjs",
];

/** Transactions need these classes and cannot await them, so a stand-in unpacks each on first use. */
const PACKED_UNTIL_USED = new Map([["ajv/dist/2020.js", "Ajv2020"], ["re2js", "RE2JS"]]);

const PACKED = [...PACKED_UNTIL_IMPORTED, ...PACKED_UNTIL_USED.keys()];

// Never minifySyntax: it inlines a `using` variable that is read once, and never disposes of it.
const SHRINK = { minifyWhitespace: true, minifyIdentifiers: true } as const;

const fileOf = (library: string): string => fileURLToPath(import.meta.resolve(library));

async function denoBundle(entry: string, ...flags: string[]): Promise<string> {
  const draft = await Deno.makeTempFile({ suffix: ".js" });
  try {
    await run(Deno.execPath(), ["bundle", "-q", "-o", draft, entry, ...flags]);
    return await Deno.readTextFile(draft);
  } finally {
    await Deno.remove(draft);
  }
}

/** The source of a module that holds `library` compressed, and exports what it does. */
async function packed(library: string): Promise<string> {
  const { code } = await esbuild.transform(
    await denoBundle(fileOf(library), "--external=zod/v4"),
    {
      ...SHRINK,
      format: "cjs",
      define: { "import.meta.url": '"file:///ray.js"' },
    },
  );
  // The ACP and MCP libraries share our zod, which would otherwise be most of their size.
  const zod = code.includes('require("zod/v4")') ? 'require("zod")' : "undefined";
  const unpack = `function unpack() {
    const load = (name) => name === "zod/v4" ? ${zod} : process.getBuiltinModule(name);
    const data = Buffer.from("${Buffer.from(deflateSync(code)).toString("base64")}", "base64");
    const source = process.getBuiltinModule("node:zlib").inflateSync(data).toString();
    const module = { exports: {} };
    new Function("module", "require", source)(module, load);
    const { default: whole, ...named } = module.exports;
    return Object.keys(named).length > 0 ? named : whole;
  }`;
  const name = PACKED_UNTIL_USED.get(library);
  if (!name) return `${unpack} module.exports = unpack();`;
  return `${unpack}
    let unpacked;
    const real = () => unpacked ??= unpack().${name};
    export const ${name} = new Proxy(class {}, {
      get: (_, key) => real()[key],
      construct: (_, args) => new (real())(...args),
    });`;
}

const libraries: esbuild.Plugin = {
  name: "libraries",
  setup(build: esbuild.PluginBuild): void {
    build.onResolve({ filter: /^[^.]/ }, ({ path, kind }) => {
      // Deno's bundle moves a static import to its top, even from a module that is loaded late.
      if (PACKED_UNTIL_IMPORTED.includes(path) && kind !== "dynamic-import") {
        throw new Error(`Every start of ray would unpack ${path}. Load it with await import()`);
      }
      if (MCP_ENTRIES.includes(path)) return { path: "./mcp_library.ts", namespace: "packed" };
      if (PACKED.includes(path)) return { path, namespace: "packed" };
      return path === "zod" ? { path: fileOf(path) } : undefined;
    });
    build.onLoad(
      { filter: /./, namespace: "packed" },
      async ({ path }) => ({ contents: await packed(path) }),
    );
    build.onLoad(
      { filter: /zod\/.*\/locales\/index\.js$/ },
      () => ({ contents: 'export { default as en } from "./en.js";' }),
    );
  },
};

async function bundle(entry: string, options: esbuild.BuildOptions): Promise<string> {
  const externals = ["zod", ...PACKED].map((library) => `--external=${library}`);
  const { outputFiles } = await esbuild.build({
    ...SHRINK,
    stdin: { contents: await denoBundle(entry, ...externals) },
    bundle: true,
    platform: "node",
    plugins: [libraries],
    ...options,
    write: false,
  });
  return outputFiles[0]!.text;
}

/** For `startPackedThread`, as a string in JavaScript. */
async function packedThread(entry: string, define: Record<string, string> = {}): Promise<string> {
  const program = await bundle(entry, {
    format: "cjs",
    banner: { js: '"use strict";' },
    // A library's `require` is made from the URL. `resolve` is called only when run from source.
    define: { ...define, "import.meta.url": '"file:///ray.js"', "import.meta.resolve": "String" },
  });
  return JSON.stringify(packJson(program));
}

// In turn: a machine's first `deno bundle` installs esbuild, and two that do so at once can fail.
await import("./build_ui.ts");
await import("./build_sdk.ts");

const BUNDLED_POSTGRES = await packedThread("core/store/postgres/thread_main.ts");
const BUNDLED_THREAD = await packedThread("core/traces/outbox/thread_main.ts", {
  BUNDLED_POSTGRES,
});
const BUNDLED_FRONT = await packedThread("server/front/thread_main.ts");
const BUNDLED_MANUAL = JSON.stringify(packJson(manual()));
const BUNDLED_EXAMPLES = JSON.stringify(packJson(examples()));
const program = await bundle("main.ts", {
  format: "esm",
  define: { BUNDLED_POSTGRES, BUNDLED_THREAD, BUNDLED_FRONT, BUNDLED_MANUAL, BUNDLED_EXAMPLES },
});
await Deno.writeTextFile("dist/ray.js", program);
await esbuild.stop();
