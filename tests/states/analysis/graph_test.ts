import { expect } from "expect";
import { graphOf } from "../../../core/forms/state/analysis/graph.ts";
import { workshop } from "../scopes/workshop.ts";

async function draw(files, options) {
  using shop = workshop(files);
  const graph = graphOf(await shop.load("."), options);
  const arrows = graph.edges.map(({ from, to, label, dashed }) =>
    `${from} ${dashed ? "..." : "---"} ${label} > ${to}`
  );
  return { ...graph, arrows };
}

Deno.test("a typed state's arrows say when they are taken, and its text's tags draw none", async () => {
  const { nodes, arrows } = await draw({
    "START.md": `---
backend: pi
tools: [Read]
output: {}
allowed_transitions:
  - { tag: result, when: { path: output.verdict, op: eq, value: approve } }
  - tag: ask
    next: FIX
    when: { all: [{ path: output.risk, op: gte, value: 3 }, not: { path: input.id, op: exists }] }
  - { tag: goto, target: FIX }
---
`,
    "FIX.md": "---\noutput: {}\n---\n<goto>START</goto>",
  });

  expect(nodes.find(({ id }) => id === "START.md")).toMatchObject({
    backend: "pi",
    tools: ["read"],
  });
  expect(arrows).toEqual([
    "START.md --- ask when risk ≥ 3 and not input.id exists > FIX.md",
    "START.md --- goto > FIX.md",
    "FIX.md --- result > end/1",
    "START.md --- result when verdict = approve > end/2",
  ]);
});

Deno.test("a call returns from the callee's own results, and only outer results end", async () => {
  const { entry, arrows } = await draw({
    "START.sh": 'echo "<call return=\\"SERVE\\" input=\\"$tea\\">BREW</call>"',
    "BREW.md": '<function return="POUR">BOIL</function>',
    "BOIL.sh": "echo '<result>hot</result>'",
    "POUR.md": "<result>tea</result> or <reset>BREW</reset>",
    "SERVE.md": "<result>served</result> or <result>spilt</result>",
    "README.md": "<goto>NOWHERE</goto>",
  });

  expect(entry).toBe("START.sh");
  expect(arrows.toSorted()).toEqual([
    "BOIL.sh ... return (BREW) > POUR.md",
    "BREW.md --- function > BOIL.sh",
    "POUR.md ... reset > BREW.md",
    "POUR.md ... return (START) > SERVE.md",
    "SERVE.md --- result > end/1",
    "START.sh --- call [input] > BREW.md",
  ]);
});

Deno.test("forks, asks, other workflows and missing states all have their edges", async () => {
  const { nodes, arrows } = await draw({
    "START.md": `---
allowed_transitions:
  - { tag: fork, target: WORK, next: START }
  - { tag: ask, next: WORK, timeout_next: GONE }
  - { tag: call-workflow, target: ../other, return: WORK }
---
The policy wins over <goto>THIS</goto>.`,
    "WORK.sh": `echo "<call return='START'>$computed</call>"; echo '<result></result>'`,
  });

  expect(arrows).toEqual([
    "START.md ... fork > WORK.sh",
    "START.md --- fork next > START.md",
    "START.md --- ask > WORK.sh",
    "START.md ... ask timeout > missing/GONE",
    "START.md --- call-workflow > workflow/../other",
    "workflow/../other ... return (START) > WORK.sh",
    "WORK.sh ... return > START.md",
    "WORK.sh --- result > end/1",
  ]);
  expect(nodes.map(({ name, kind }) => `${kind} ${name}`)).toEqual(
    ["prompt START", "script WORK", "missing GONE", "workflow ../other", "end end"],
  );
});

Deno.test("each platform sees only its own scripts", async () => {
  const files = {
    "START.sh": "echo '<result></result>'",
    "START.ps1": 'echo "<ask next=`"START`">Again?</ask>"',
  };

  expect((await draw(files)).arrows).toEqual(["START.sh --- result > end/1"]);
  expect((await draw(files, { windows: true })).arrows).toEqual(["START.ps1 --- ask > START.ps1"]);
});

Deno.test("a manifest's finally follows any ending", async () => {
  const { arrows } = await draw({
    "workflow.yaml": "finally: CLEAN",
    "START.md": "<result>done</result>",
    "CLEAN.sh": "echo '<result></result>'",
  });
  expect(arrows).toContain("end/any ... finally > CLEAN.sh");
});
