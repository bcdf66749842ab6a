import { expect } from "expect";
import { toMermaid } from "../../../core/authoring/diagram/mermaid.ts";
import { toPage } from "../../../core/authoring/diagram/page.ts";
import { graphOf } from "../../../core/forms/state/analysis/graph.ts";
import { workshop } from "../scopes/workshop.ts";

async function draw(files) {
  using shop = workshop(files);
  const scope = await shop.load(".");
  return { mermaid: toMermaid(graphOf(scope)), page: () => toPage(scope, graphOf(scope)) };
}

Deno.test("each kind of node and edge has its own look in Mermaid", async () => {
  const { mermaid } = await draw({
    "START.md": '<call-workflow return="WRAP" input="x">../oven</call-workflow>',
    "WRAP.sh": "<reset>GONE</reset> <result></result>",
  });

  expect(mermaid.split("\n").map((line) => line.trim())).toEqual([
    "flowchart TD",
    '__start__((" "))',
    'START["START"]',
    'WRAP{{"WRAP"}}',
    '___oven[["../oven"]]',
    'GONE["GONE"]',
    '__end_1__((" "))',
    "__start__ --> START",
    'START -->|"call-workflow [input]"| ___oven',
    '___oven -.->|"return (START)"| WRAP',
    "WRAP -.->|reset| GONE",
    "WRAP -->|result| __end_1__",
    "style GONE stroke-dasharray: 5 5",
    "",
  ]);
});

Deno.test("names and sources stay text, whatever they hold", async () => {
  const { mermaid, page } = await draw({
    "START.md": "</pre><script>alert(1)</script> <goto>end</goto>",
    "end.md": "",
    "a b.md": "",
    "a-b.md": "",
    '"<img>.md': "",
  });

  expect(mermaid).toContain('state_end["end"]');
  expect(mermaid).toContain('a_b["a b"]\n    a_b_2["a-b"]');
  expect(mermaid).toContain('["#34;#60;img#62;"]');
  expect(page()).toContain("&#60;script&#62;alert(1)");
  expect(page()).not.toMatch(/<script|<img|https?:|NaN/);
});

Deno.test("a node of the page links to its source, with its settings", async () => {
  const page = (await draw({ "START.md": "---\nmodel: opus\n---\nAgain <goto>START</goto>" }))
    .page();

  expect(page).toMatch(/<a href="#source-0">[^]*<text>START<\/text>/);
  expect(page).toMatch(/<section id="source-0">[^]*model: opus\n---\nAgain/);
});

Deno.test("a workflow too large for a page is pointed to Mermaid", async () => {
  const files = Array.from({ length: 301 }, (_, index) => [`S${index}.md`, ""]);

  expect((await draw(Object.fromEntries(files))).page).toThrow("up to 300 nodes");
});
