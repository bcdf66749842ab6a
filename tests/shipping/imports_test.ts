import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "expect";
import { inRepository } from "../support/ray.ts";

/** A part may import itself and those on earlier lines. */
const LAYERS = [
  ["core/base"],
  ["protocol"],
  ["core/worker"],
  ["core/store"],
  ["core/engine"],
  ["core/forms"],
  ["core/traces", "core/runtime.ts"],
  ["core/authoring"],
  ["core/maintenance"],
  ["core/views"],
  ["core/commands", "core/shutdown.ts"],
  ["core/services"],
  ["core/core.ts"],
  ["server", "sdk"],
  ["cli", "ui"],
];
const PARTS = LAYERS.flat();

/** What belongs to the state form, though it lies elsewhere. */
const OF_STATE_FORM =
  /^(server\/api\/raymond\/|core\/authoring\/|core\/\w+\/(state_run|local_runs?)\.ts)/;

/** These put the forms together, or read workflows and not runs. */
const MAY_IMPORT_FORMS = [
  "core/core.ts",
  "core/runtime.ts",
  "core/views/workflows.ts",
  "core/maintenance/doctor/workflows.ts",
  "server/http/openapi.ts",
  "cli/commands/authoring.ts",
  "cli/commands/root.ts",
  "cli/commands/run_flags.ts",
];

const sources = ["cli", "core", "protocol", "sdk", "server", "ui"]
  .flatMap((dir) =>
    readdirSync(inRepository(dir), { recursive: true }).map((name) => `${dir}/${name}`)
  )
  .filter((path) => /\.tsx?$/.test(path))
  .map((path) => ({ path, text: Deno.readTextFileSync(inRepository(path)) }));

const imports = sources.flatMap(({ path: from, text }) =>
  [...text.matchAll(/\b(import type [^;]*?from |from |import\()"(\.[^"]+\.tsx?)"/g)].map((
    match,
  ) => ({
    from,
    to: join(dirname(from), match[2]),
    isType: match[1].startsWith("import type"),
  }))
);

const partOf = (path) => PARTS.find((part) => `${path}/`.startsWith(`${part}/`));
const layerOf = (path) => LAYERS.findIndex((parts) => parts.includes(partOf(path)));
const importsThat = (test) => imports.filter(test).map(({ from, to }) => `${from} -> ${to}`);
const filesWith = (pattern) =>
  sources.filter(({ text }) => pattern.test(text)).map(({ path }) => path);

Deno.test("imports run one way", () => {
  expect(imports.length).toBeGreaterThan(1000);
  expect(sources.map(({ path }) => path).filter((path) => !partOf(path))).toEqual([]);
  expect(importsThat(({ from, to, isType }) =>
    // Commands, views and services take the `Core` as their first argument.
    !(isType && to === "core/core.ts") && partOf(from) !== partOf(to) &&
    layerOf(to) >= layerOf(from)
  )).toEqual([]);
});

Deno.test("the server and the command line see no store and no engine", () => {
  const isOutside = (path) => !path.startsWith("core/");
  expect(importsThat(({ from, to }) => isOutside(from) && /^core\/(store|engine|runtime)/.test(to)))
    .toEqual([]);
  expect(
    filesWith(/\bcore\.(store|runtime)\b|\b(store|runtime)\b[^\n]*\} = \S*core\b/).filter(
      isOutside,
    ),
  )
    .toEqual([]);
});

Deno.test("no form imports another, and other code reads a run only through its description", () => {
  const formOf = (path) => /^core\/forms\/(\w+)\//.exec(path)?.[1];
  const isExempt = (path) => OF_STATE_FORM.test(path) || /^core\/forms\/\w+\.ts$/.test(path);
  const importers = imports
    .filter(({ from, to }) => formOf(to) && formOf(to) !== formOf(from) && !isExempt(from));
  expect(new Set(importers.map(({ from }) => from))).toEqual(new Set(MAY_IMPORT_FORMS));
});

Deno.test("nothing outside the forms asks which form a run has", () => {
  const askers = filesWith(/\bform [!=]?==? ["']|switch \(\S*\bform\)|\bforms\.(state|step|code)\b/)
    .filter((path) => !path.startsWith("core/forms/") && !OF_STATE_FORM.test(path))
    // The page lists and starts each form's workflows through that form's own API.
    .filter((path) => !path.startsWith("ui/workflows/"))
    .filter((path) => !path.startsWith("core/store/sqlite/migrations/"));
  // Raymond's API lists only state runs, and its queries are there.
  expect(askers).toEqual(["core/store/runs.ts"]);
});
