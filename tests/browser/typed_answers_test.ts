import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const REVIEW = `---
backend: claude
tools: [Read, Grep]
output: { required: [verdict] }
allowed_transitions:
  - { tag: result, when: { path: output.verdict, op: eq, value: approve } }
  - { tag: goto, target: START }
---
Review.`;

test("a typed state shows its backend, its tools, its conditions and its answer", async (serve) => {
  using home = createFolder();
  await using model = startMockModel(() => '{"verdict":"approve"}');
  const { page, daemon } = await serve(flow("review", { "START.md": REVIEW }), {
    env: await claudeEnv(model, home.dir),
    args: ["--dangerously-skip-permissions=false"],
  });
  const run = await daemon.start("review");
  await run.ended();

  await page.visit(`/runs/${run.id}?tab=graph`);
  await page.sees("when verdict = approve", ".edge.taken");
  await page.getByRole("button", { name: /Tools: Read, Grep/ }).click();
  await page.sees("claude · ", ".node-note");
  await page.sees('"verdict"', ".inspector");
});
