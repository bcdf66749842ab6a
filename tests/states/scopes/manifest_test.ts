import { expect } from "expect";
import { problemOf, workshop } from "./workshop.ts";

async function withManifest(...lines: string[]) {
  using shop = workshop({ "workflow.yaml": lines.join("\n") });
  return await shop.load(".");
}

Deno.test("an empty manifest is a manifest of defaults", async () => {
  const { manifest, hasManifest } = await withManifest("# nothing yet");
  expect(hasManifest).toBe(true);
  expect(manifest).toStrictEqual({
    name: "",
    description: "",
    input: { mode: "optional", label: "", description: "" },
    defaultBudgetUsd: 0,
    environment: {},
    requiresHumanInput: "auto",
  });
});

Deno.test("every field is read, and the environment is left unexpanded", async () => {
  const { manifest, warnings } = await withManifest(
    "name: 1984",
    "description: Bind a book",
    "input: { mode: required, label: Title }",
    "default_budget: 2.5",
    "working_directory: bindery",
    "environment: { TOKEN: '${HOME}', PORT: 080, BLANK: }",
    "requires_human_input: 'false'",
    "backend: { name: pi, options: { tools: [read] } }",
    "author: me",
  );
  expect(manifest).toEqual({
    name: "1984",
    description: "Bind a book",
    input: { mode: "required", label: "Title", description: "" },
    defaultBudgetUsd: 2.5,
    workingDirectory: "bindery",
    environment: { TOKEN: "${HOME}", PORT: "080", BLANK: "" },
    requiresHumanInput: false,
    backend: { name: "pi", options: { tools: ["read"] } },
  });
  expect(warnings).toEqual([expect.stringMatching(/workflow.yaml:9: .*"author"/)]);
  expect((await withManifest("backend: pi")).manifest.backend).toEqual({ name: "pi", options: {} });
});

Deno.test("an invalid value stops the load, with its key and line", async () => {
  const faults = [
    "id:",
    "description: [a]",
    "title: #${input.number} is a comment",
    "title: Issue #${input.number}",
    "title: ${number}",
    "title: ${input",
    "title: Fix {{input}}",
    "input: text",
    "input: { mode: always }",
    "default_budget: lots",
    "default_budget: .inf",
    "environment: [A]",
    "environment: { A: [b] }",
    "requires_human_input: sometimes",
    "backend: abacus",
    "backend: { options: {} }",
    "backend: { name: pi, options: 3 }",
    "backend: { name: pi, options: { thinking: hard } }",
    "backend: { name: pi, options: { tools: read } }",
  ];
  for (const fault of faults) {
    const problem = await problemOf(() => withManifest("name: ok", fault));
    expect(problem).toMatch(new RegExp(`workflow.yaml:2: .*${fault.split(":")[0]}`));
  }
  expect(await problemOf(() => withManifest("id: x"))).toContain("Delete that line");
  expect(await problemOf(() => withManifest("environment: { A=B: c }"))).toContain("A=B");
});

Deno.test("a workflow.yaml with states of its own is not its folder's manifest", async () => {
  for (const line of ["states: {}", "initial_state: A"]) {
    expect((await withManifest("id: ignored", line)).hasManifest).toBe(false);
  }
});
