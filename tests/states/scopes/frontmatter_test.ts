import { expect } from "expect";
import { stateOf } from "../../../core/forms/state/scopes/scope.ts";
import { workshop } from "./workshop.ts";

async function prompt(...lines: string[]) {
  using shop = workshop({ "P.md": lines.join("\n") });
  const scope = await shop.load(".");
  return { state: stateOf(scope, "P.md"), warnings: scope.warnings };
}

Deno.test("frontmatter sets the model and the policy, whose values stay as written", async () => {
  const { state, warnings } = await prompt(
    "---",
    "model: ' Opus '",
    "effort: HIGH",
    "force_implicit: true",
    "allowed_transitions:",
    "  - { tag: result, payload: 1.50 }",
    "  - tag: call",
    "    target: 007",
    "    return: BACK",
    "    input: {{input}}",
    "---",
    "Body",
    "---",
  );
  expect(warnings).toEqual([]);
  expect(state).toMatchObject({
    model: "opus",
    effort: "high",
    forceImplicit: true,
    body: "Body\n---",
  });
  expect(state).toHaveProperty("policy", [
    { tag: "result", payload: "1.50", attributes: {}, line: 6 },
    { tag: "call", target: "007", attributes: { return: "BACK", input: "{{input}}" }, line: 7 },
  ]);
});

Deno.test("what is ignored is warned of by line", async () => {
  const { state, warnings } = await prompt(
    "---",
    "allowed_transitions:",
    "  - target: A",
    "  - tag: jump",
    "timeout: 5",
    "modle: opus",
    "---",
  );
  expect(state).not.toHaveProperty("timeoutSeconds");
  expect(warnings).toEqual([
    expect.stringMatching(/P.md:3: .*no tag/),
    expect.stringMatching(/P.md:4: .*"jump"/),
    expect.stringMatching(/P.md:5: .*"timeout"/),
    expect.stringMatching(/P.md:6: .*Did you mean model/),
  ]);
});

Deno.test("frontmatter may be empty, and exists only at the top and when closed", async () => {
  expect((await prompt("---", "---", "Hi")).state).toMatchObject({ body: "Hi", policy: [] });
  expect((await prompt("", "---", "a: b", "---")).state).toMatchObject({
    body: "\n---\na: b\n---",
  });
  expect(await prompt("---", "Hi")).toMatchObject({
    state: { body: "---\nHi" },
    warnings: [expect.stringContaining("not frontmatter")],
  });
});

Deno.test("invalid frontmatter breaks the state and names the line", async () => {
  const faults = [
    "model: a: b",
    "effort: low",
    "model: [a]",
    "force_implicit: perhaps",
    "allowed_transitions: goto",
    "allowed_transitions: [goto]",
  ];
  for (const fault of faults) {
    const { state } = await prompt("---", "effort: low", fault, "---");
    expect(state).toMatchObject({ type: "broken", problem: expect.stringContaining("P.md:3: ") });
  }
  expect((await prompt("---", "just words", "---")).state?.type).toBe("broken");
});
