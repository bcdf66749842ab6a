import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { REQUEST_COST_USD, startMockModel, stepsIn } from "../support/mock_model.ts";
import { createProject } from "../support/ray.ts";

Deno.test("the real Claude Code continues, branches and starts afresh as the tags say", async () => {
  const replies = {
    "STEP-start": "<goto>SECOND</goto>",
    "STEP-second": '<call return="BACK" input="down">CALLEE</call>',
    "STEP-callee": "<result>from the callee</result>",
    "STEP-back": '<function return="LAST">FRESH</function>',
    "STEP-fresh": "<result>from the function</result>",
    "STEP-last": "<print>nearly there</print><result>all done</result>",
  };
  await using model = startMockModel(({ lastUserText, followsToolCall }) => {
    const step = stepsIn([lastUserText]);
    if (step !== "STEP-fresh" || followsToolCall) return replies[step];
    return { tool: "Bash", input: { command: "touch made-by-tool" } };
  });
  using home = createFolder();
  await using project = createProject({
    "flow/START.md": "STEP-start",
    "flow/SECOND.md": "STEP-second",
    "flow/CALLEE.md": "STEP-callee {{input}}",
    "flow/BACK.md": "STEP-back {{input}}",
    "flow/FRESH.md": "STEP-fresh",
    "flow/LAST.md": "STEP-last {{input}}",
  }, await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] }));

  const ran = await project.ray(
    "flow",
    "--workflow-id",
    "job",
    "--dangerously-skip-permissions=false",
  );

  expect(ran).toMatchObject({ code: 0, stdout: "nearly there\nall done\n" });
  expect(model.requests.map(({ userTexts }) => stepsIn(userTexts))).toEqual([
    "STEP-start",
    "STEP-start STEP-second",
    "STEP-start STEP-second STEP-callee",
    "STEP-start STEP-second STEP-back",
    "STEP-fresh",
    "STEP-fresh",
    "STEP-start STEP-second STEP-back STEP-last",
  ]);
  expect(model.requests[3].lastUserText).toContain("STEP-back from the callee");
  expect(project.has("made-by-tool")).toBe(true);
  expect((await project.ray("--status", "job")).stdout).toContain(
    `used: $${(7 * REQUEST_COST_USD).toFixed(4)}`,
  );
});

Deno.test("a turn that dies with ray is still counted, and a higher budget goes on", async () => {
  await using model = startMockModel(() =>
    [
      { tool: "Bash", input: { command: "touch made-by-tool" } },
      { hang: true },
      "<goto>LAST</goto>",
      "<result>done</result>",
    ][model.requests.length - 1]
  );
  using home = createFolder();
  await using project = createProject(
    { "flow/START.md": "Work", "flow/LAST.md": "Finish" },
    await claudeEnv(model, home.dir, { allow: ["Bash(touch:*)"] }),
  );
  const first = project.spawn([
    "flow",
    "--workflow-id=job",
    "--budget=0.005",
    "--dangerously-skip-permissions=false",
  ]);
  await model.request(1);
  await first.kill("SIGTERM");

  expect((await project.ray("--resume", "job")).stderr).toContain("budget exceeded: $0.0060 spent");
  expect((await project.ray("--resume", "job", "--budget", "1")).stdout).toBe("done\n");
  expect((await project.ray("--status", "job")).stdout).toContain("used: $0.0090");
});
