import { expect } from "expect";
import { MAX_FILE_BYTES } from "../../../core/forms/state/scopes/scope_file.ts";
import { loadScope, withStates } from "../../../core/forms/state/scopes/load.ts";
import {
  entryState,
  resolveState,
  stateNames,
  stateOf,
} from "../../../core/forms/state/scopes/scope.ts";
import { problemOf, workshop } from "./workshop.ts";

Deno.test("a folder's states are its own prompts and scripts, and nothing else", async () => {
  using shop = workshop({
    "mill/START.sh": "grind",
    "mill/SIFT.md": "Sift it",
    "mill/SIFT.bat": "rem",
    "mill/secrets.env": "hunter2",
    "mill/._SIFT.md": "finder data",
    "mill/old.md/DEEP.sh": "no",
  });
  const scope = await shop.load("mill");
  expect(stateNames(scope)).toEqual(["SIFT.bat", "SIFT.md", "START.sh"]);
  expect(stateOf(scope, "START.sh")).toMatchObject({
    body: "grind",
    path: shop.path("mill/START.sh"),
  });
  expect(scope).toMatchObject({ kind: "directory", hasManifest: false, warnings: [] });
  expect(JSON.stringify(scope)).not.toContain("hunter2");
});

Deno.test("a scope survives being stored, whatever its names", async () => {
  using shop = workshop({
    "w/__proto__.md": "---\nallowed_transitions: [{tag: fork, __proto__: x, target: A}]\n---\n",
    "w/workflow.yaml":
      "environment: {__proto__: a}\nbackend: {name: pi, options: {a: .inf, b: -0.0}}",
  });
  const scope = await shop.load("w");
  expect(JSON.parse(JSON.stringify(scope))).toStrictEqual(scope);
  expect(JSON.stringify(scope)).toContain('"__proto__":"x"');
  expect(JSON.stringify(scope)).toContain('"__proto__":"a"');
  expect(resolveState(scope, "__proto__")).toBe("__proto__.md");
  expect(stateOf(scope, "constructor")).toBeUndefined();
});

Deno.test("files with a byte-order mark and any line ends load exactly as clean ones", async () => {
  const files = {
    "w/START.sh": "one\ntwo\n",
    "w/A.md": "---\nmodel: opus\n---\nHi\n",
    "w/workflow.yaml": "name: N\n",
    "s.yaml": "states:\n  START:\n    sh: |\n      one\n      two\n",
  };
  using shop = workshop(files);
  const stored = async () => JSON.stringify([await shop.load("w"), await shop.load("s.yaml")]);
  const clean = await stored();
  for (const lineEnd of ["\r\n", "\r"]) {
    for (const [name, text] of Object.entries(files)) {
      shop.write({ [name]: `\uFEFF${text.replaceAll("\n", lineEnd)}` });
    }
    expect(await stored()).toBe(clean);
  }
});

Deno.test("a CR within a script's line is kept", async () => {
  using shop = workshop({ "START.sh": "tr -d '\r'\r\n" });
  expect(stateOf(await shop.load("."), "START.sh")).toMatchObject({ body: "tr -d '\r'\n" });
});

Deno.test("a file that cannot run is a broken state and a warning, not a failed load", async () => {
  using shop = workshop({
    "w/START.sh": Uint8Array.of(0x23, 0xe9),
    "w/LATIN.md": Uint8Array.of(0xe9),
    "w/HUGE.sh": new Uint8Array(MAX_FILE_BYTES + 1),
    "w/README.md": "---\n: [\n---\n",
  });
  Deno.symlinkSync("gone", shop.path("w/LINK.md"));
  const scope = await shop.load("w");
  expect(Object.values(scope.states).map(({ type }) => type))
    .toEqual(["broken", "broken", "broken", "broken", "script"]);
  expect(scope.warnings).toEqual([
    expect.stringMatching(/HUGE.sh: .*8 MiB/),
    expect.stringMatching(/LATIN.md: .*UTF-8/),
    expect.stringMatching(/LINK.md: .*link/),
  ]);
});

Deno.test("a path that holds no workflow is named", async () => {
  using shop = workshop({ "plain": "text", "folder.zip/START.sh": "" });
  for (const name of ["nothing", "plain", "nothing.zip", "nothing.yaml", "folder.zip"]) {
    expect(await problemOf(() => shop.load(name))).toContain(shop.path(name));
  }
});

Deno.test("a bare name must fit exactly one state that runs here", async () => {
  const names = ["BOTH.md", "BOTH.sh", "PORT.sh", "PORT.ps1", "WIN.bat", "POLISH.md"];
  using shop = workshop(Object.fromEntries(names.map((name) => [name, "x"])));
  const scope = await shop.load(".");
  const problem = (name: string) => problemOf(() => resolveState(scope, name));
  expect(resolveState(scope, "PORT")).toBe("PORT.sh");
  expect(resolveState(scope, "BOTH.md")).toBe("BOTH.md");
  expect(await problem("BOTH")).toMatch(/BOTH.md and BOTH.sh/);
  expect(await problem("WIN")).toContain("Windows");
  expect(await problem("PORT.ps1")).toContain("Windows");
  expect(await problem("PORT.md")).toContain("Did you mean PORT.sh?");
  expect(await problem("polish")).toContain("Did you mean POLISH.md?");
  expect(await problem("POLSIH")).toContain("Did you mean POLISH.md?");
  expect(await problem("UNHEARD")).not.toContain("Did you mean");
  expect(await problem("a\\b")).toContain('"a\\b" is a path');
});

Deno.test("there must be exactly one entry state", async () => {
  using shop = workshop({ "w/START.bat": "" });
  const entry = async () => entryState(await shop.load("w"));
  expect(await problemOf(entry)).toContain("no entry state");
  shop.write({ "w/1_START.md": "" });
  expect(await entry()).toBe("1_START.md");
  shop.write({ "w/START.sh": "" });
  expect(await problemOf(entry)).toContain("1_START.md, START.sh");
});

Deno.test("a helper file becomes a prompt once named, and stays one on reload", async () => {
  using shop = workshop({ "w/START.sh": "", "w/brief.txt": "first", "outside.txt": "no" });
  const scope = await shop.load("w");
  const idle = ["START", "LATER.md", "absent.txt", "../outside.txt"];
  expect(await withStates(scope, idle, shop.source)).toBe(scope);

  const widened = await withStates(scope, ["brief.txt"], shop.source);
  expect(stateOf(widened, "brief.txt")).toMatchObject({ type: "prompt", body: "first" });
  expect(stateOf(scope, "brief.txt")).toBeUndefined();

  shop.write({ "w/brief.txt": "second" });
  const reloaded = await loadScope(scope.location, shop.source, widened);
  expect(stateOf(reloaded, "brief.txt")).toMatchObject({ body: "second" });

  shop.remove("w");
  expect(await withStates(scope, ["brief.txt"], shop.source)).toBe(scope);
});
