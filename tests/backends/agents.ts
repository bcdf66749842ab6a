// The real agents, and what differs between them in a test.

import { codexEnv, opencodeEnv } from "../support/acp_clis.ts";
import { claudeEnv } from "../support/claude_cli.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";

const USUAL = { asks: true, steers: true, givesDollars: true };

export const AGENTS = {
  claude: {
    ...USUAL,
    env: claudeEnv,
    shell: (command) => ({ tool: "Bash", input: { command } }),
    choice: { model: "sonnet", effort: "low" },
    effortInRequest: /"effort":"low"/,
  },
  pi: {
    ...USUAL,
    asks: false,
    env: piEnv,
    shell: (command) => ({ tool: "bash", input: { command } }),
    choice: { model: "second/second-model", effort: "low" },
    effortInRequest: /"thinking":\{"type":"enabled"/,
  },
  codex: {
    ...USUAL,
    givesDollars: false,
    env: codexEnv,
    shell: (cmd) => ({
      tool: "exec_command",
      input: { cmd, sandbox_permissions: "require_escalated", justification: "It is needed" },
    }),
    // With permissions skipped, it refuses a call that asks for them.
    unaskedShell: (cmd) => ({ tool: "exec_command", input: { cmd } }),
    choice: { model: "gpt-6-sol", effort: "high" },
    effortInRequest: /"effort":"high"/,
  },
  opencode: {
    ...USUAL,
    steers: false,
    env: opencodeEnv,
    shell: (command) => ({ tool: "bash", input: { command, description: "Run it" } }),
    choice: { model: "mock/second-model", effort: "high" },
    effortInRequest: /"effort":"high"/,
  },
};

/** A mock model whose replies `script` sets. It returns the list that their requests will fill. */
export function startModelFor() {
  let replies = [];
  let requests = [];
  const model = startMockModel((request) => {
    // Codex and OpenCode ask for a title beside the turn, and do not report its cost.
    if (/generate a (very short )?title/i.test(request.lastUserText)) return "A title";
    requests.push(request);
    const reply = replies.shift() ?? { hang: true };
    return typeof reply === "function" ? reply(request) : reply;
  });
  return { ...model, script: (next) => (replies = [...next], requests = []) };
}
