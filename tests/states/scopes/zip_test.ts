import { expect } from "expect";
import {
  MAX_FILE_BYTES,
  MAX_SCOPE_BYTES,
  MAX_SCOPE_FILES,
} from "../../../core/forms/state/scopes/scope_file.ts";
import { withStates } from "../../../core/forms/state/scopes/load.ts";
import { stateNames, stateOf } from "../../../core/forms/state/scopes/scope.ts";
import { sha256 } from "../../../core/base/ids.ts";
import { type Files, problemOf, workshop, zipOf } from "./workshop.ts";

async function load(zip: Uint8Array, name = "loom.ZIP") {
  using shop = workshop({ [name]: zip });
  return await shop.load(name);
}

Deno.test("a zip's files lie at its root or in one folder, however it was packed", async () => {
  const layouts: Files[] = [
    { "START.sh": "weave", "WÄSCHE.md": "" },
    { "./START.sh": "weave", "./WÄSCHE.md": "", "empty/": "" },
    { "top\\START.sh": "weave", "top\\WÄSCHE.md": "" },
    {
      "t/": "",
      "t/START.sh": "weave",
      "t/WÄSCHE.md": "",
      "__MACOSX/t/._START.sh": "x",
      ".DS_Store": "x",
    },
  ];
  for (const files of layouts) {
    const scope = await load(zipOf(files));
    expect(stateNames(scope)).toEqual(["START.sh", "WÄSCHE.md"]);
    expect(stateOf(scope, "START.sh"))
      .toStrictEqual({ type: "script", name: "START.sh", line: 1, bodyLine: 1, body: "weave" });
  }
});

Deno.test("a zip has a manifest, and helper files that load on demand", async () => {
  using shop = workshop({
    "a.zip": zipOf({ "t/workflow.yaml": "name: Loom", "t/hint.txt": "warp" }),
  });
  const scope = await shop.load("a.zip");
  expect(scope).toMatchObject({ kind: "zip", hasManifest: true, manifest: { name: "Loom" } });
  expect(stateNames(await withStates(scope, ["hint.txt"], shop.source))).toEqual(["hint.txt"]);
});

Deno.test("any other layout is refused, as is a path that escapes", async () => {
  const faults: [Files, string][] = [
    [{}, "no files"],
    [{ "only/": "" }, "no files"],
    [{ "A.sh": "", "t/B.sh": "" }, "different folders"],
    [{ "s/A.sh": "", "t/B.sh": "" }, "different folders"],
    [{ "s/t/A.sh": "" }, "too deep"],
    [{ "A.sh": "", "./A.sh": "" }, "twice"],
    [{ "../A.sh": "" }, "outside"],
    [{ "..\\A.sh": "" }, "outside"],
    [{ "/A.sh": "" }, "outside"],
  ];
  for (const [files, cause] of faults) {
    expect(await problemOf(() => load(zipOf(files)))).toMatch(new RegExp(`loom.ZIP: .*${cause}`));
  }
});

Deno.test("damage is found, also in a helper file", async () => {
  const damaged = [
    new Uint8Array(),
    zipOf({ "A.sh": "x" }).subarray(0, 50),
    zipOf({ "a.bin": "x" }, { crc: 1 }),
  ];
  for (const zip of damaged) expect(await problemOf(() => load(zip))).toContain("corrupt");
});

Deno.test("a zip that unpacks too far is refused, even if its headers lie", async () => {
  const bomb = { "filler.bin": new Uint8Array(MAX_SCOPE_BYTES + 1) };
  expect(await problemOf(() => load(zipOf(bomb)))).toContain("64 MiB");
  expect(await problemOf(() => load(zipOf(bomb, { claimedBytes: 9 })))).toMatch(/64 MiB|corrupt/);
  const folders = Array.from({ length: MAX_SCOPE_FILES + 1 }, (_, n) => [`${n}/`, ""]);
  expect(await problemOf(() => load(zipOf(Object.fromEntries(folders))))).toContain("entries");
});

Deno.test("a state that is a link or too large is broken", async () => {
  const link = zipOf({ "A.sh": "B.sh" }, { mode: 0o120777 });
  for (const zip of [link, zipOf({ "A.sh": new Uint8Array(MAX_FILE_BYTES + 1) })]) {
    expect(stateOf(await load(zip), "A.sh")?.type).toBe("broken");
  }
});

Deno.test("a hash in the name must be the archive's own", async () => {
  const zip = zipOf({ "START.sh": "" });
  const [hash, wrong] = [sha256(zip), "0".repeat(64)];
  for (const name of [hash, `v2-${hash.toUpperCase()}`, wrong.slice(1), `${wrong}/x`]) {
    await load(zip, `${name}.zip`);
  }
  expect(await problemOf(() => load(zip, `${wrong}.zip`))).toContain(hash);
  for (const name of [`a${hash}`, `${hash}-${hash}`]) {
    expect(await problemOf(() => load(zip, `${name}.zip`))).toContain("ambiguous");
  }
});
