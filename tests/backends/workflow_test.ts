// Each real agent in a whole run of the built executable, confined where bubblewrap works.

import { expect } from "expect";
import { globSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createFolder } from "../support/folder.ts";
import { BASE_ENV, createProject, inRepository } from "../support/ray.ts";
import { AGENTS, startModelFor } from "./agents.ts";
import { canConfine } from "../support/sandbox.ts";

const SETTINGS = {
  claude: ".claude/settings.json",
  pi: ".pi/agent/settings.json",
  codex: ".codex/config.toml",
  opencode: ".config/opencode/opencode.json",
};

const flowOf = (backend) => ({
  "flow/START.md": `---
backend: ${backend}
output: { type: object, required: [verdict], properties: { verdict: { enum: [approve] } } }
allowed_transitions: [{ tag: goto, target: PUSH }]
---
Review the change.`,
  "flow/PUSH.sh": 'echo "<result>$RAYMOND_INPUT</result>"',
});

for (const [name, agent] of Object.entries(AGENTS)) {
  Deno.test(`${name} works, prints, and has its typed answer mended by a reminder`, async () => {
    await using model = startModelFor();
    using home = createFolder();
    const env = await agent.env(model, home.dir, { allow: ["Bash"] });
    // Claude Code refuses to skip its permissions as root, so it keeps them, with a rule.
    const flags = name === "claude" ? ["--dangerously-skip-permissions=false"] : [];
    // The tests move the cache folder, so a confined OpenCode must be granted its own there.
    const cache = join(BASE_ENV.XDG_CACHE_HOME, "opencode");
    Deno.mkdirSync(cache, { recursive: true });
    // The sandbox hides the home folder, and the one that the agents are installed in.
    const shown = [...globSync(`${tmpdir()}/rayline-*/package`), home.path("bin")];
    await using project = createProject({
      ...flowOf(name),
      "job.sh": `echo worked > made; echo planted >> ~/${SETTINGS[name]}`,
      ".raymond/config.toml": `[raymond]\nsandbox_read = ${JSON.stringify(shown)}\n` +
        `sandbox_write = ${JSON.stringify([cache])}`,
    }, env);
    const shell = agent.unaskedShell ?? agent.shell;
    const requests = model.script([
      { text: "<print>Looking</print>", ...shell(canConfine ? "bash job.sh" : "touch made") },
      '{"verdict":"maybe"}',
      '{"verdict":"approve"}',
    ]);

    const ran = await project.ray("flow", ...flags, ...canConfine ? ["--sandbox"] : []);

    expect(ran.stderr + ran.stdout).toContain('{"verdict":"approve"}');
    expect(ran.code).toBe(0);
    expect(ran.stdout + ran.stderr).toContain("Looking");
    expect([project.has("made"), home.read(SETTINGS[name]).includes("planted")])
      .toEqual([true, false]);
    expect(requests).toHaveLength(3);
    expect(JSON.stringify(requests[2].body)).toContain("maybe");
    expect(requests[2].lastUserText).toMatch(/verdict must be/);
  });
}

Deno.test("any ACP agent runs by its command, and pauses at what it cannot do", async () => {
  const chunk = { sessionUpdate: "agent_message_chunk", content: { text: "<goto>NEXT</goto>" } };
  const script = {
    "initialize": [{ result: { protocolVersion: 1 } }],
    "session/new": [{ result: { sessionId: "s" } }],
    "session/prompt": [{ update: chunk }, { result: { stopReason: "end_turn" } }],
  };
  const command = ["node", inRepository("tests/backends/odd_agent.js"), JSON.stringify(script)];
  await using project = createProject({
    "flow/workflow.yaml": JSON.stringify({ backend: { name: "acp", command } }),
    "flow/START.md": "Begin",
    "flow/NEXT.md": "Go on",
  });
  const { code, stderr } = await project.ray("flow");

  expect(code).toBe(1);
  expect(stderr).toContain("No price is known for the agent's model");
  expect(stderr).toContain("paused (backend error)");
  expect(stderr).toContain("paused at NEXT.md: The ACP agent cannot continue a conversation");
});

Deno.test("doctor finds an ACP agent that is missing, or has no command", async () => {
  const flows = {
    missing: "{ name: acp, command: [no-such-agent, --acp] }",
    bare: "acp",
    text: "{ name: acp, command: my-agent --acp }",
    preset: "{ name: codex, command: [other] }",
  };
  await using project = createProject(Object.fromEntries(
    Object.entries(flows).flatMap(([id, backend]) => [
      [`${id}/workflow.yaml`, `backend: ${backend}`],
      [`${id}/START.md`, "Say <result>hello</result>"],
    ]),
  ));
  const { stdout } = await project.ray("doctor", "--root", ".");

  expect(stdout).toContain("no-such-agent is not on PATH, and the prompts of missing need it");
  expect(stdout).toMatch(/bare is broken.*has no command/);
  expect(stdout).toMatch(/text is broken.*a list of the program and its arguments/);
  expect(stdout).toMatch(/preset is broken.*takes no command/);
});
