import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";

Deno.test("what a turn spent before ray was killed is charged at once, and not again on resume", async () => {
  let isResumed = false;
  await using model = startMockModel(({ toolResults }) => {
    if (isResumed) return "<result>done</result>";
    return toolResults.length < 2 ? { tool: "Bash", input: { command: "echo" } } : { hang: true };
  });
  using home = createFolder();
  await using project = createProject(
    { "flow/START.md": "work" },
    await claudeEnv(model, home.dir),
  );
  const status = async () => (await project.ray("--status", "job")).stdout;
  const used = (requests) => `$20.00 (used: $${(requests * REQUEST_COST_USD).toFixed(4)})`;
  const ray = project.spawn(["flow", "--workflow-id=job", "--dangerously-skip-permissions=false"]);
  await model.request(2);
  await until(async () => (await status()).includes(used(2)));
  await ray.kill("SIGKILL");
  isResumed = true;

  expect(await project.ray("--resume", "job")).toMatchObject({ code: 0, stdout: "done\n" });
  expect(await status()).toContain(used(3));
});
