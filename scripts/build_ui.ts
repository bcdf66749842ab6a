// Bundles the web UI into dist/ui/, where the daemon's own bundle picks it up.

import { run } from "./run.ts";

/** In the order of the cascade. */
const SHEETS = [
  "base",
  "controls",
  "shell",
  "content",
  "lists",
  "asks",
  "timeline",
  "graph",
  "changes",
  "spend",
  "limits",
];

await Deno.mkdir("dist/ui", { recursive: true });
// A classic script holds back the first paint until it has set the remembered theme.
const flags = ["-q", "--minify", "--platform", "browser", "--format", "iife"];
await run(Deno.execPath(), ["bundle", ...flags, "-o", "dist/ui/app.js", "ui/main.tsx"]);
const sheets = await Promise.all(SHEETS.map((name) => Deno.readTextFile(`ui/styles/${name}.css`)));
await Deno.writeTextFile("dist/ui/app.css", sheets.join("\n"));
