import { expect } from "expect";
import { entryState, resolveState, stateOf } from "../../../core/forms/state/scopes/scope.ts";
import { problemOf, workshop } from "./workshop.ts";

async function load(...lines: string[]) {
  using shop = workshop({ "kiln.YML": lines.join("\n") });
  return await shop.load("kiln.YML");
}

Deno.test("one YAML file holds the manifest, the scripts and the prompts", async () => {
  const scope = await load(
    "name: Kiln",
    "states:",
    "  START: { sh: fire, ps1: Fire, prompt: '', timeout: 0 }",
    "  v1.2:",
    "    prompt: Glaze",
    "    model: Haiku",
    "    shade: blue",
  );
  expect(scope).toMatchObject({ kind: "yaml", manifest: { name: "Kiln" } });
  expect(scope.warnings).toEqual([expect.stringMatching(/kiln.YML:7: .*"shade".*"v1.2"/)]);
  expect(stateOf(scope, entryState(scope)))
    .toMatchObject({ type: "script", name: "START.sh", line: 3, timeoutSeconds: 0, body: "fire" });
  expect(stateOf(scope, resolveState(scope, "v1.2"))).toMatchObject({ model: "haiku", line: 4 });
  for (const name of ["START.md", "START.ps1"]) expect(resolveState(scope, name)).toBe("START.sh");
});

Deno.test("states can share settings through anchors and merge keys", async () => {
  const { states } = await load(
    "states:",
    "  A: &base { prompt: one, model: opus }",
    "  B: { prompt: two, <<: *base }",
    "  C: *base",
  );
  expect(states).toMatchObject({ "B.md": { body: "two", model: "opus" }, "C.md": { body: "one" } });
});

Deno.test("one faulty state stops the whole file, and is named", async () => {
  const faults: [string, string][] = [
    ["GOOD: { sh: again }", '"GOOD" is given twice'],
    ["'': { sh: x }", "invalid name"],
    ["a/b: { sh: x }", '"a/b"'],
    ["BAD: { sh: x, prompt: y }", '"BAD" has both'],
    ["BAD: { sh: '' }", '"BAD" has neither'],
    ["BAD:", '"BAD" has neither'],
    ["BAD: words", '"BAD" is not a mapping'],
    ["BAD: { sh: x, effort: low }", '"BAD" is a script, and effort'],
    ["BAD: { sh: x, timeout: -1 }", 'timeout of state "BAD"'],
    ["BAD: { sh: *lost }", '"*lost"'],
    ["BAD: a: b", "invalid YAML"],
  ];
  for (const [fault, cause] of faults) {
    const problem = await problemOf(() => load("states:", "  GOOD: { sh: x }", `  ${fault}`));
    expect(problem).toContain("kiln.YML:3: ");
    expect(problem).toContain(cause);
  }
});

Deno.test("a file needs states, in one document", async () => {
  for (const text of ["", "name: x", "- a", "states:", "states: {}", "states: [A]"]) {
    expect(await problemOf(() => load(text))).toContain('"states"');
  }
  expect(await problemOf(() => load("states: {}", "---", "a: b"))).toContain(
    "second YAML document",
  );
});

Deno.test("alias bombs, cycles and deep nesting are refused", async () => {
  const bomb = Array.from(
    { length: 12 },
    (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`,
  );
  expect(await problemOf(() => load("k0: &k0 x", ...bomb))).toContain("too much");
  const wide = [`a: &a ${"x".repeat(100_000)}`, `b: [${"*a,".repeat(1000)}]`];
  expect(await problemOf(() => load(...wide))).toContain("too much");
  for (const deep of ["a: &a [*a]", "[".repeat(1_000_000), "- ".repeat(1_000_000)]) {
    expect(await problemOf(() => load(deep))).toContain("levels deep");
  }
});

Deno.test("a fault that pasting brings is named", async () => {
  const states = "states: { START: { sh: x } }";
  expect(await problemOf(() => load("```yaml", states, "```"))).toContain("Markdown fence");
  expect(await problemOf(() => load("name:\u00a0Kiln", states))).toContain("no-break space");
  expect(await problemOf(() => load('default_budget: "2.5"', states))).toContain("without quotes");
});
