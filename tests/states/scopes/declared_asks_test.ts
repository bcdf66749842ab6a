import { expect } from "expect";
import { findDeclaredAsk } from "../../../core/forms/state/scopes/declared_asks.ts";
import { type Files, workshop } from "./workshop.ts";

const allowing = (entries: string) => `---\nallowed_transitions: [${entries}]\n---\n`;
const ASKS = allowing("{tag: ask, next: START}");

async function declared(files: Files) {
  using shop = workshop(files);
  return await findDeclaredAsk(await shop.load("top"), shop.source);
}

Deno.test("an ask in any policy is found, and one in a script is not", async () => {
  expect(await declared({ "top/UNUSED.md": ASKS })).toContain("UNUSED.md");
  expect(await declared({ "top/START.sh": "echo '<ask next=\"A\">?</ask>'" })).toBeUndefined();
});

Deno.test("a folder's manifest has the last word", async () => {
  expect(await declared({ "top/workflow.yaml": "requires_human_input: true" }))
    .toContain("requires_human_input");
  expect(await declared({ "top/workflow.yaml": "requires_human_input: false", "top/A.md": ASKS }))
    .toBeUndefined();
});

Deno.test("with a manifest the search follows calls, past cycles and dead ends", async () => {
  const chain = {
    "top/A.md": allowing(
      "{tag: call-workflow, target: ../lost}, {tag: call-workflow, target: ../mid}",
    ),
    "mid/A.md": allowing(
      "{tag: call-workflow, target: ../top}, {tag: function-workflow, target: ../end/Q}",
    ),
    "end/Q.md": ASKS,
  };
  expect(await declared(chain)).toBeUndefined();
  const auto = { ...chain, "top/workflow.yaml": "" };
  expect(await declared(auto)).toContain("Q.md");
  expect(await declared({ ...auto, "mid/workflow.yaml": "requires_human_input: false" }))
    .toBeUndefined();
  expect(await declared({ ...auto, "top/A.md": allowing("{tag: fork-workflow, target: ../end}") }))
    .toBeUndefined();
});
