import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { REQUEST_COST_USD, startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";

const used = (requests) => `used: $${(requests * REQUEST_COST_USD).toFixed(4)}`;

Deno.test("the real pi continues, branches and starts afresh as the tags say", async () => {
  const replies = {
    "start": "<goto>SECOND</goto>",
    "second 0": '<call return="BACK" input="down">CALLEE</call>',
    "callee down": "<result>up</result>",
    "back up": '<function return="LAST">FRESH</function>',
    "fresh": "<print>nearly there</print><result>all done</result>",
  };
  await using model = startMockModel(({ lastUserText }) => replies[lastUserText]);
  using home = createFolder();
  await using project = createProject({
    "flow/workflow.yaml": "backend: pi",
    "flow/START.md": "start",
    "flow/SECOND.md": "second {{context_tokens}}",
    "flow/CALLEE.md": "callee {{input}}",
    "flow/BACK.md": "back {{input}}",
    "flow/FRESH.md": "fresh",
    "flow/LAST.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
  }, await piEnv(model, home.dir));

  expect(await project.ray("flow", "--workflow-id", "job"))
    .toMatchObject({ code: 0, stdout: "nearly there\nall done\n" });
  expect(model.requests.map(({ userTexts }) => userTexts)).toEqual([
    ["start"],
    ["start", "second 0"],
    ["start", "second 0", "callee down"],
    ["start", "second 0", "back up"],
    ["fresh"],
  ]);
  expect((await project.ray("--status", "job")).stdout).toContain(used(5));
});

Deno.test("what pi spent before ray was killed is counted once", async () => {
  const replies = [
    { tool: "bash", input: { command: "echo working" } },
    { hang: true },
    "<result>done</result>",
  ];
  await using model = startMockModel(() => replies.shift());
  using home = createFolder();
  await using project = createProject(
    { "flow/workflow.yaml": "backend: pi", "flow/START.md": "Work" },
    await piEnv(model, home.dir),
  );
  const first = project.spawn(["flow", "--workflow-id=job"]);
  await model.request(1);
  await until(() => first.stderr.includes("echo working"));
  await first.kill("SIGKILL");

  expect((await project.ray("--resume", "job")).stdout).toBe("done\n");
  expect((await project.ray("--status", "job")).stdout).toContain(used(2));
});
