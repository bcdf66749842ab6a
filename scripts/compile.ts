// Compiles dist/ray.js into the release executable. It downloads Deno's runtime for the target.
//
//   deno task compile [--target linux-x64] [--output dist/ray]

import { parseArgs } from "node:util";
import { executableFlags } from "../cli/launcher/permissions.ts";
import { run } from "./run.ts";

const TARGETS = new Map([
  ["linux-x64", "x86_64-unknown-linux-gnu"],
  ["linux-arm64", "aarch64-unknown-linux-gnu"],
  ["macos-x64", "x86_64-apple-darwin"],
  ["macos-arm64", "aarch64-apple-darwin"],
]);

const { target, output } = parseArgs({
  args: Deno.args,
  options: { target: { type: "string" }, output: { type: "string" } },
}).values;

const triple = target === undefined ? Deno.build.target : TARGETS.get(target);
if (triple === undefined) {
  console.error(`There is no target "${target}". Choose from ${[...TARGETS.keys()].join(", ")}`);
  Deno.exit(1);
}

const file = output ?? (target === undefined ? "dist/ray" : `dist/ray-${target}`);
// Deno refuses to overwrite a file that it did not compile, such as the portable one.
const draft = `${file}.${Deno.pid}`;
await run(Deno.execPath(), [
  "compile",
  ...executableFlags(),
  "--no-check",
  `--target=${triple}`,
  `--output=${draft}`,
  "dist/ray.js",
]);
Deno.renameSync(draft, file);
console.log(`Wrote ${file}`);
