// The real agent CLIs, against a mock model that notes each turn that begins and each request.

import { mkdirSync, symlinkSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { claudeEnv } from "../support/claude_cli.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";

const BACKENDS = {
  claude: {
    envOf: (model, home) => claudeEnv(model, home, { allow: ["Bash(bash:*)"] }),
    conversations: ".claude/projects",
  },
  pi: { envOf: piEnv, conversations: ".pi/agent/sessions" },
};
const ANSWERS = { START: "<goto>SEND</goto>", SEND: "<result>sent</result>" };
const TASK = /TASK (\w+) of ([\w-]+)/g;

/** The workflow `agent`, in which a turn is a tool call and an answer. */
export function agentFiles({ backend, isRemote }) {
  return {
    "agent/workflow.yaml": `backend: ${backend}\nqueue: ${isRemote ? "build" : "local"}\n` +
      "state_options: { SEND: { effect: at_most_once } }",
    "agent/START.md": "TASK START of {{workflow_id}}",
    "agent/SEND.md": "TASK SEND of {{workflow_id}}",
    // Now and then it hangs, in a process group that only its CLI knows of.
    "tools/work": `(( RANDOM % 4 )) ||
      while [ -e "$RECORDS/bodies" ] && [ ! -e "$RECORDS/calm" ]; do sleep 0.5; done`,
    "tools/send": 'echo "$1" >> "$RECORDS/permitted"',
  };
}

/** Installs the CLI on the machine, and starts its model. */
export async function hireAgent(machine, backend, { noteBody, dice }) {
  const { project, outside } = machine;
  const bash = (command) => ({ tool: "Bash", input: { command } });
  const toolCall = (state, runId) =>
    // While permissions are kept, pi has no shell. Claude Code may run bash, and must ask for sh.
    backend === "pi"
      ? { tool: "read", input: { path: "tools/work" } }
      : bash(state === "START" ? `bash "${project.path("tools/work")}"` : `sh tools/send ${runId}`);
  const model = startMockModel(async ({ userTexts, body }) => {
    const [task, state, runId] = [...userTexts.join().matchAll(TASK)].at(-1);
    const newest = body.messages.findLast(({ role }) => role === "user");
    const beginsTurn = JSON.stringify(newest).includes(task);
    if (beginsTurn) noteBody(`${runId} main/${state}.md[0]`);
    await pause(dice.below(100));
    return beginsTurn ? toolCall(state, runId) : ANSWERS[state];
  });

  const { envOf, conversations } = BACKENDS[backend];
  const { PATH, ...env } = await envOf(model, outside.path("home"));
  Object.assign(machine.env, env);
  // A power cut may take the CLI's conversations, and spares its settings.
  mkdirSync(project.path("conversations"));
  symlinkSync(project.path("conversations"), outside.path(`home/${conversations}`));
  // Nothing in a CLI's arguments tells it from another project's.
  machine.addProgram(
    backend,
    `echo $$ >> "${outside.path("agent_pids")}"; PATH="${PATH}" exec ${backend} "$@"`,
  );
  return model;
}
