import { expect } from "expect";
import { CHECKS } from "../../../core/authoring/lint/finding.ts";
import { lint, otherWarnings } from "../../../core/authoring/lint/lint.ts";
import { loadWholeScope } from "../../../core/forms/state/analysis/whole_scope.ts";
import { workshop } from "../scopes/workshop.ts";

const DONE = "<result>done</result>";
const prompt = (frontmatter, body = DONE) => `---\n${frontmatter}\n---\n${body}`;
const allowing = (...entries) =>
  `allowed_transitions:\n${entries.map((entry) => `  - { ${entry} }`).join("\n")}`;

async function review(files, { path = ".", platform = "unix" } = {}) {
  using shop = workshop(files);
  const scope = await loadWholeScope(shop.path(path), shop.source);
  const findings = lint(scope, platform, []);
  const brief = findings.map(({ check, file, line }) => `${check} ${file}:${line}`);
  return { findings, brief, others: otherWarnings(scope, findings) };
}

const typed = (...entries) =>
  prompt(
    "output: { required: [ok], properties: { ok: { type: boolean }, notes: {} } }\n" +
      allowing(...entries),
  );
const when = (path, value) => `when: { path: ${path}, op: eq, value: ${value} }`;

/** For each check, a workflow with that flaw alone, and where it is. */
const FLAWS = {
  "no-entry-point": [":0", { "A.md": DONE }],
  "ambiguous-entry-point": [":0", { "START.md": DONE, "1_START.md": DONE }],
  "unknown-limit": ["START.md:2", { "START.md": prompt("limit: model") }],
  "queue-without-workspace": ["START.md:2", { "START.md": prompt("queue: gpu") }],
  "frontmatter-parse-error": ["START.md:3", { "START.md": prompt("model: opus\nmodel: haiku") }],
  "invalid-effort": ["START.md:3", { "START.md": prompt("model: opus\neffort: heroic") }],
  "never-asks": ["START.md:3", { "START.md": prompt("backend: pi\npermissions: ask") }],
  "invalid-model": ["START.md:2", { "START.md": prompt("model: abacus") }],
  "unknown-tool": ["START.md:2", { "START.md": prompt("tools: [read, Gerp]") }],
  "unknown-output-field": ["START.md:4", {
    "START.md": typed(`tag: result, ${when("output.okay", true)}`, "tag: result"),
  }],
  "impossible-condition": ["START.md:4", {
    "START.md": typed(`tag: result, ${when("output.ok", "yes")}`, "tag: result"),
  }],
  "unreachable-transition": ["START.md:5", { "START.md": typed("tag: result", "tag: result") }],
  "no-default-transition": ["START.md:4", {
    "START.md": typed(`tag: result, ${when("output.ok", true)}`),
  }],
  "missing-target": ["START.md:5", { "START.md": prompt("model: fable", "\n<goto>GONE</goto>") }],
  "missing-workspace": ["START.md:1", { "START.md": `Push {{branch}} ${DONE}` }],
  "missing-return": ["START.md:1", { "START.md": "<call>A</call>", "A.md": DONE }],
  "missing-fork-next": ["START.md:1", { "START.md": "<fork>A</fork>", "A.md": DONE }],
  "ignored-join": ["START.md:4", {
    "START.md": prompt(
      allowing("tag: fork, target: A, next: A", "tag: join, target: A"),
      "Go to A",
    ),
    "A.md": DONE,
  }],
  "missing-ask-next": ["START.md:3", { "START.md": prompt(allowing("tag: ask")) }],
  "ambiguous-state-resolution": ["START.md:1", {
    "START.md": "<goto>A</goto>",
    "A.md": DONE,
    "A.sh": DONE,
  }],
  "force-implicit-invalid": ["START.md:2", { "START.md": prompt("force_implicit: true") }],
  "invalid-attribute": ["START.md:1", {
    "START.md": '<ask next="A" choices="yes:A,no">?</ask>',
    "A.md": DONE,
  }],
  "invalid-task-value": ["START.md:1", { "START.md": '<reset task="old">START</reset>' }],
  "unsupported-task-attribute": ["START.md:1", {
    "START.md": '<reset task="inherit">START</reset>',
  }],
  "unsupported-attribute": ["START.md:1", { "START.md": '<result input="x">ok</result>' }],
  "unknown-attribute": ["START.md:1", { "START.md": '<reset cwd="x">START</reset>' }],
  "unset-placeholder": ["START.md:2", { "START.md": `Read\n{{result}} ${DONE}` }],
  "unset-variable": ["START.md:1", { "START.md": `Run echo $RAYMOND_RESULT ${DONE}` }],
  "unsupported-cd-attribute": ["START.md:1", { "START.md": '<ask next="START" cd="x">?</ask>' }],
  "fork-next-mismatch": ["START.md:1", {
    "START.md": '<fork next="A">A</fork>\n<fork next="START">A</fork>',
    "A.md": DONE,
  }],
  "unused-allowed-transition": ["START.md:4", {
    "START.md": prompt(allowing("tag: result", "tag: goto, target: START")),
  }],
  "unknown-field": ["START.md:2", { "START.md": prompt("timeout: 5") }],
  "unreachable-state": ["A.md:1", { "START.md": DONE, "A.md": DONE }],
  "dead-end-state": ["START.md:1", { "START.md": "Think it over." }],
  "call-without-result-path": ["START.md:1", {
    "START.md": '<function return="B">A</function>',
    "A.md": '<fork next="A">B</fork> or <call return="A">B</call>',
    "B.md": DONE,
  }],
  "implicit-transition": ["START.md:2", {
    "START.md": prompt(allowing("tag: result, payload: 1")),
  }],
  "script-state-no-static-analysis": ["START.sh:1", { "START.sh": DONE }],
};

Deno.test("every check finds its flaw, at its line, and nothing else", async () => {
  for (const check of Object.keys(CHECKS)) {
    const [place, files] = FLAWS[check];
    const { brief, others } = await review(files);
    const found = brief.filter((one) => one !== "script-state-no-static-analysis A.sh:1");
    expect(found).toEqual([`${check} ${place}`]);
    expect(others).toEqual([]);
  }
});

Deno.test("computed names, prose about tags and other workflows are not mistakes", async () => {
  const { brief } = await review({
    "START.md": "End with a <goto> tag,\nas in <goto>NOTES.txt</goto> or <goto>{{input}}</goto>",
    "NOTES.txt": '<call-workflow return="PICK">../absent</call-workflow>',
    "PICK.sh": `printf '<goto>%s</goto>' "$a"; echo "<fork task=\\"$t\\" next=\\"$n\\">$w</fork>"`,
    "PICK.bat": "<goto>GONE</goto>",
    "README.md": "<goto>GONE</goto>",
  });

  expect(brief).toEqual(["script-state-no-static-analysis PICK.sh:1"]);
});

Deno.test("a prompt's fields are checked against the answers that can be its input", async () => {
  const { brief } = await review({
    "START.md": typed(
      `tag: goto, target: TYPED, ${when("output.ok", true)}`,
      `tag: goto, target: ANY, input: "{{output.notes}}", ${when("output.ok", false)}`,
    ),
    "TYPED.md": `{{input.notes.first}}\n{{input.note}}\n{{inptu.notes}} ${DONE}`,
    "ANY.md": `{{input.note}} ${DONE}`,
  });

  expect(brief).toEqual(["unknown-output-field TYPED.md:2", "unset-placeholder TYPED.md:3"]);
});

Deno.test("a callee that is shared does not make an idle caller's return reachable", async () => {
  const { brief } = await review({
    "START.md": '<call return="START">SHARED</call>',
    "IDLE.md": '<call return="AFTER">SHARED</call>',
    "SHARED.md": DONE,
    "AFTER.md": DONE,
  });

  expect(brief).toEqual(["unreachable-state AFTER.md:1", "unreachable-state IDLE.md:1"]);
});

Deno.test("in a YAML scope, lines are the file's and pi may have any model", async () => {
  const { findings, brief, others } = await review({
    "kiln.yaml": `backend: pi
author: me
states:
  START:
    colour: red
    sh: |
      echo warming
      echo '<goto>GLASE</goto>'
  GLAZE:
    model: abacus
    effort: minimal
    prompt: <result>done</result>
`,
  }, { path: "kiln.yaml" });

  expect(brief).toEqual([
    "missing-target START.sh:8",
    "unreachable-state GLAZE.md:9",
    "unknown-field START.sh:5",
    "script-state-no-static-analysis START.sh:4",
  ]);
  expect(findings[0].message).toMatch(/^kiln.yaml:8: START.sh: .*"GLASE".*Did you mean GLAZE\?$/);
  expect(others).toEqual([expect.stringContaining('"author"')]);
});

Deno.test("an ask's timeout must be a duration", async () => {
  const { brief } = await review({ "START.md": '<ask next="START" timeout="2 days">?</ask>' });

  expect(brief).toEqual(["invalid-attribute START.md:1"]);
});

Deno.test("names are checked against what forks, the manifest and the script set", async () => {
  const { findings } = await review({
    "workflow.yaml": "environment: { RAYMOND_REGION: eu }",
    "START.sh": [
      "# Was $RAYMOND_OLD",
      "RAYMOND_MINE=1; echo $RAYMOND_MINE $RAYMOND_REGION $RAYMOND_INPUT ${RAYMOND_RESULT:-}",
      "docker ps --format '{{.ID}} {{json}}'; echo {{agent_id}}",
      `echo '<fork next="NEXT" item="a" timeout="5">WORK</fork>'`,
      `echo '<call-workflow return="NEXT" input="{{input}} {{item}}">../x</call-workflow>'`,
    ].join("\n"),
    "WORK.md": `{{item}} {{timeout}} {{input}} \${{ sha }} {{ input }} ${DONE}`,
    "NEXT.md": prompt(allowing('tag: goto, target: WORK, cd: wt, input: "{{imput}}"'), "{{item}}"),
  });

  expect(findings.filter(({ severity }) => severity !== "info").map(({ message }) => message))
    .toEqual([
      /^NEXT.md:3: <goto> cannot have cd. .*<reset>/,
      /^NEXT.md:3: nothing sets {{imput}}.* Did you mean input/,
      /^NEXT.md:5: nothing sets {{item}}/,
      /^START.sh:3: {{agent_id}} is not filled in.*RAYMOND_AGENT_ID/,
      /^START.sh:5: nothing sets {{item}}/,
      /^START.sh:2: nothing sets RAYMOND_RESULT.*RAYMOND_INPUT/,
      /^WORK.md:1: nothing sets {{ input }}/,
    ].map((pattern) => expect.stringMatching(pattern)));
});

Deno.test("an attribute of ours that is malformed is an error", async () => {
  const { findings } = await review({
    "START.sh": [
      "echo '<reset cd=wt>A</reset>'",
      `echo '<ask next="A" timeout = "1s">Go on?</ask>'`,
      'echo "<reset cd=\\"$dir\\" mood=calm>A</reset>"',
    ].join("\n"),
    "A.md": DONE,
  });
  expect(findings.filter(({ severity }) => severity === "error").map(({ message }) => message))
    .toEqual([
      expect.stringContaining('START.sh:1: cd of <reset> is malformed. Write cd="value"'),
      expect.stringContaining("START.sh:2: timeout of <ask> is malformed"),
    ]);
});

Deno.test("a manifest's finally, and what follows it, are reachable", async () => {
  const files = { "START.md": DONE, "CLEAN.md": "<goto>MORE</goto>", "MORE.md": DONE };
  expect((await review(files)).brief).toHaveLength(2);
  const { brief, others } = await review({ ...files, "workflow.yaml": "finally: CLEAN" });
  expect([brief, others]).toEqual([[], []]);
});
