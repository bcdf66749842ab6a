// Forks of runs whose agents are the real CLIs. The mock's requests show what each fork knows.

import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { createProject } from "../support/ray.ts";

const KEEP_PERMISSIONS = "--dangerously-skip-permissions=false";

const FLOW = {
  "flow/START.md": "STEP-start in {{task_folder}}",
  "flow/MIDDLE.md": "STEP-middle STEP-{{input}}",
  "flow/LAST.md": "STEP-last",
};
const REPLIES = {
  "STEP-start": '<goto input="old">MIDDLE</goto>',
  "STEP-middle": "<goto>LAST</goto>",
  "STEP-last": "<result>done</result>",
};

const stepsIn = (texts) => texts.flatMap((text) => text.match(/STEP-\w+/g) ?? []);
const historyOf = ({ userTexts }) => stepsIn(userTexts).join(" ");

for (const [backend, envOf] of Object.entries({ claude: claudeEnv, pi: piEnv })) {
  Deno.test(`ray --fork gives ${backend} the conversation of that moment, with the fork's own paths`, async () => {
    await using model = startMockModel(({ lastUserText }) => REPLIES[stepsIn([lastUserText])[0]]);
    using home = createFolder();
    const files = { ...FLOW, "flow/workflow.yaml": `backend: ${backend}` };
    await using project = createProject(files, await envOf(model, home.dir));
    const ray = (...args) => project.ray(...args, KEEP_PERMISSIONS);
    await ray("flow", "--workflow-id", "first");

    const forked = await ray(
      ...["--fork", "first", "--at", "MIDDLE", "--input", "new", "--workflow-id", "second"],
    );

    expect(forked).toMatchObject({ code: 0, stdout: "done\n" });
    expect(forked.stderr).toContain("had no workspace");
    expect(model.requests.slice(3).map(historyOf)).toEqual([
      "STEP-start STEP-middle STEP-new",
      "STEP-start STEP-middle STEP-new STEP-last",
    ]);
    expect(JSON.stringify(model.requests[3].body).match(/tasks\/\w+/g)).toEqual(["tasks/second"]);

    await ray("--fork", "first", "--at", "LAST");
    await ray("--fork", "second", "--at", "LAST", "--fresh");
    expect(model.requests.slice(5).map(historyOf))
      .toEqual(["STEP-start STEP-middle STEP-old STEP-last", "STEP-last"]);
  });
}
