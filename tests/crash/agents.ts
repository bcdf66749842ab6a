// The real agent CLIs, against a mock model that notes each turn that begins and each request.

import { appendFileSync, chmodSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { claudeEnv } from "../support/claude_cli.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";

const ENV_OF = {
  claude: (model, home) => claudeEnv(model, home, { allow: ["Bash(bash:*)"] }),
  pi: piEnv,
};
const ANSWERS = { START: "<goto>SEND</goto>", SEND: "<result>sent</result>" };
const TASK = /TASK (\w+) of ([\w-]+) by (\w+)/g;

/** Gives each of `backends` a workflow of its name, in which a turn is a tool call and an answer. */
export async function hireAgents(project, backends) {
  const requestsByRun = new Map();
  const tools = {
    claude: { tool: "Bash", input: { command: `bash "${project.path("tools/work")}"` } },
    // While permissions are kept, pi has no shell.
    pi: { tool: "read", input: { path: "tools/work" } },
  };
  const model = startMockModel(async ({ userTexts, body }) => {
    const [task, state, runId, backend] = [...userTexts.join().matchAll(TASK)].at(-1);
    const newest = body.messages.findLast(({ role }) => role === "user");
    const beginsTurn = JSON.stringify(newest).includes(task);
    if (beginsTurn) appendFileSync(project.path("bodies"), `${runId} main/${state}.md[0]\n`);
    requestsByRun.set(runId, (requestsByRun.get(runId) ?? 0) + 1);
    await pause(Math.random() * 100);
    return beginsTurn ? tools[backend] : ANSWERS[state];
  });

  const env = {};
  for (const backend of backends) {
    const { PATH, ...rest } = await ENV_OF[backend](model, project.path("home"));
    Object.assign(env, rest);
    project.write({
      [`${backend}/workflow.yaml`]:
        `backend: ${backend}\nstate_options: { SEND: { effect: at_most_once } }`,
      [`${backend}/START.md`]: `TASK START of {{workflow_id}} by ${backend}`,
      [`${backend}/SEND.md`]: `TASK SEND of {{workflow_id}} by ${backend}`,
      // Nothing in a CLI's arguments tells it from another project's.
      [`bin/${backend}`]: `#!/bin/sh\necho $$ >> agent_pids; PATH="${PATH}" exec ${backend} "$@"`,
    });
    chmodSync(project.path(`bin/${backend}`), 0o700);
  }
  project.write({
    // Now and then it hangs, in a process group that only its CLI knows of.
    "tools/work": "(( RANDOM % 4 )) || while [ -e bodies ] && [ ! -e calm ]; do sleep 0.5; done",
  });

  return {
    env: { ...env, PATH: `${project.path("bin")}:${Deno.env.get("PATH")}` },
    requestsOf: (runId) => requestsByRun.get(runId) ?? 0,
    nextRequest: () => model.request(model.requests.length),
    [Symbol.asyncDispose]: model[Symbol.asyncDispose],
  };
}
