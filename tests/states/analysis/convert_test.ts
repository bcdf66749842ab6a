import { expect } from "expect";
import * as fc from "fast-check";
import { toYamlScope } from "../../../core/authoring/convert.ts";
import { addStates, emptyScope } from "../../../core/forms/state/scopes/load.ts";
import { readYamlScope } from "../../../core/forms/state/scopes/yaml_scope.ts";
import { problemOf } from "../scopes/workshop.ts";

function convert(texts) {
  const files = Object.entries(texts)
    .map(([name, text]) => ({ name, content: new TextEncoder().encode(text) }));
  const states = files.filter(({ name }) => name !== "workflow.yaml");
  const before = addStates(emptyScope("/w", "directory", files), states);
  const yaml = toYamlScope(before);
  return { before, yaml, after: readYamlScope("/w.yaml", yaml) };
}

Deno.test("every setting survives, and a policy's states lose their extensions", () => {
  const { before, after } = convert({
    "workflow.yaml": `name: Bakery
description: Bakes
input: { mode: required, label: Flour }
default_budget: 2.5
working_directory: /srv
environment: { PORT: 0800, KEY: "\${KEY}" }
requires_human_input: false
backend: { name: pi, options: { tools: [read] } }`,
    "START.md": `---
model: opus
effort: low
force_implicit: true
timeout: 5
allowed_transitions:
  - { tag: call, target: v1.2.sh, return: START.md, input: notes.md }
  - { tag: reset-workflow, target: ../other/A.md }
  - { tag: result, payload: 007 }
---
Bake`,
    "v1.2.sh": "",
  });

  expect(after.manifest).toEqual(before.manifest);
  expect(after.warnings).toEqual([]);
  expect(after.states["START.md"]).not.toHaveProperty("timeoutSeconds");
  expect(after.states["START.md"]).toMatchObject({
    body: "Bake",
    model: "opus",
    effort: "low",
    forceImplicit: true,
    policy: [
      { target: "v1.2", attributes: { return: "START", input: "notes.md" } },
      { target: "../other/A.md" },
      { payload: "007" },
    ],
  });
});

Deno.test("a typed state keeps its backend, tools, schema and conditions", () => {
  const when = { not: { path: "output.n", op: "in", value: ["1", 1, null] } };
  const output = { type: "object", properties: { n: { enum: ["1", 1, null, "yes"] } } };
  const backend = { name: "pi", options: { provider: "mock" } };
  const settings = { backend, tools: [], output, allowed_transitions: [{ tag: "result", when }] };
  const { after } = convert({ "START.md": `---\n${JSON.stringify(settings)}\n---\nCount` });

  expect(after.states["START.md"]).toMatchObject({
    backend,
    tools: [],
    output,
    policy: [{ when }],
  });
});

Deno.test("states come nearest first, and one name's scripts become one state", () => {
  const { yaml, after } = convert({
    "START.md": "<goto>Z</goto> <goto>M</goto>",
    "Z.sh": "<goto>2</goto>",
    "Z.ps1": "<goto>B</goto>",
    "M.md": "m",
    "2.md": "two",
    "B.bat": "b",
    "A.md": "unreachable",
    "README.md": "About",
  });

  expect(yaml.match(/(?<=^ {2}"?)\w+/gm)).toEqual(["START", "M", "Z", "2", "B", "A"]);
  expect(Object.keys(after.states)).toEqual(expect.arrayContaining(["Z.sh", "Z.ps1"]));
});

Deno.test("a body comes through to the byte", () => {
  const pieces = fc.constantFrom(..." \t\n\r#:-|'\"\\xé\x1b\u2028\u0085", "---", "...", "\n\n");
  fc.assert(
    fc.property(fc.string({ unit: pieces, minLength: 1 }), (body) => {
      const { before, after } = convert({ "START.sh": body, "Z.sh": body });
      for (const name of ["START.sh", "Z.sh"]) {
        expect(after.states[name].body).toBe(before.states[name].body);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("what one YAML file cannot say is refused", async () => {
  const refusal = (files) => problemOf(() => convert(files));

  expect(await refusal({ "A.md": "a" })).toContain("no entry state");
  expect(await refusal({ "START.md": "a", "1_START.sh": "b" })).toContain("both entry states");
  expect(await refusal({ "START.md": "a", "START.bat": "b" })).toContain("prompt and a script");
  expect(() => convert({ "START.md": "---\nmodel: [\n---\n" })).toThrow(/START.md:\d+: invalid/);
});

Deno.test("finally survives, without its extension", () => {
  const { after } = convert({
    "workflow.yaml": "finally: CLEAN.sh",
    "START.md": "Go",
    "CLEAN.sh": "true",
  });
  expect(after.manifest.finally).toBe("CLEAN");
});
