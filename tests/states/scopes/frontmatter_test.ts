import { expect } from "expect";
import { stateOf } from "../../../core/forms/state/scopes/scope.ts";
import { workshop } from "./workshop.ts";

async function prompt(...lines: string[]) {
  using shop = workshop({ "P.md": lines.join("\n") });
  const scope = await shop.load(".");
  return { state: stateOf(scope, "P.md"), warnings: scope.warnings };
}

Deno.test("tools are spelled as the state's backend spells them", async () => {
  expect((await prompt("---", "tools: read, GREP", "---")).state.tools).toEqual(["Read", "Grep"]);
  expect((await prompt("---", "backend: pi", "tools: [Read, myTool]", "---")).state.tools)
    .toEqual(["read", "myTool"]);
});

Deno.test("a state is refused if its tools or its typed policy could not be kept to", async () => {
  const typed = (entry) => `output: {}\nallowed_transitions: [{ ${entry} }]`;
  const problems = {
    "backend: nobody": "backend of the frontmatter cannot be",
    "backend: codex\ntools: [Read]": "the backend codex cannot enforce tools",
    "permission: ask": "would not restrict the agent. Did you mean permissions?",
    "Tools: [Read]": "would not restrict the agent",
    "backend: { name: claude, options: { tools: [Read] } }": "tools on each prompt",
    "backend: { name: codex, mode: read-only }": "Move it under options",
    "tools:": "or [] for none",
    "tools: ['Bash(git *)']": "whole tools' names",
    "tools: [default]": "to mean every tool",
    "tools: [mcp__shop__buy]": "cannot be kept to some of its MCP tools",
    "output: verdict": "Make it a JSON Schema",
    "output: { required: verdict }": "output.required must be a list",
    "output: {}\nforce_implicit: true": "force_implicit ignores the answer",
    "allowed_transitions: [{ tag: result, when: { path: output } }]": "Give the state an output",
    [typed("tag: goto")]: "the goto entry has no target",
    [typed("tag: call, target: P")]: "the call entry has no return",
    [typed("target: P")]: "the entry has no tag",
    [typed("tag: result, if: { path: output, op: exists }")]: 'cannot have "if"',
    [typed("tag: fork, target: P, next: P, wen: { path: output, op: exists }")]:
      "Did you mean when?",
    [typed("tag: result, when: ")]: "when: must be an object",
    [typed("tag: result, when: { path: output.a, op: is, value: 1 }")]: "when.op: must be one of",
    [typed("tag: result, when: { path: verdict, op: exists }")]: "begins at output or input",
  };
  for (const [frontmatter, problem] of Object.entries(problems)) {
    expect((await prompt("---", frontmatter, "---")).state.problem).toContain(problem);
  }
});

Deno.test("permissions in a manifest are refused, since they would not be kept to", async () => {
  using shop = workshop({ "P.md": "Work", "workflow.yaml": "permissions: ask" });
  await expect(shop.load(".")).rejects.toThrow('"permissions" is no key of the manifest');
});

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
