// The backends that speak the Agent Client Protocol: two presets, and one for any other command.

import { MODEL_PROVIDER_VARIABLES } from "../../sandbox/variables.ts";
import type { BackendDefinition } from "../backend.ts";
import { createAcpBackend } from "./acp.ts";
import { ACP_OPTIONS, type AcpAgent, acpModelKey } from "./options.ts";

const NO_FILES = {
  read: [],
  reservedFiles: {},
  reservedFolders: [],
  protected: [],
  hidden: [],
  projectSettings: [],
  projectMemory: [],
};

function definitionOf(
  agent: AcpAgent,
  rest: Pick<BackendDefinition, "npmPackage" | "files" | "variables">,
): BackendDefinition {
  return {
    create: (clock, prices) => createAcpBackend(agent, clock, prices),
    title: agent.title,
    program: agent.command?.[0],
    refusesRoot: false,
    options: agent.command ? { mode: ACP_OPTIONS.mode } : ACP_OPTIONS,
    modelKey: acpModelKey,
    ...rest,
  };
}

export const CODEX = definitionOf({
  name: "codex",
  title: "Codex",
  command: ["codex-acp"],
  login: "Log in with `codex login`",
  // Its usual mode has a model decide what may leave its sandbox, and never asks a person.
  mode: ({ skipPermissions }) => skipPermissions ? "agent-full-access" : "workspace-write",
}, {
  npmPackage: "@agentclientprotocol/codex-acp",
  variables: () => ["CODEX_*", "OPENAI_*", "NO_BROWSER"],
  files: {
    ...NO_FILES,
    configDir: ".codex",
    configVariable: "CODEX_HOME",
    reservedFiles: { "config.toml": "", "AGENTS.md": "" },
    reservedFolders: ["agents", "memories", "plugins", "prompts", "rules", "skills"],
    protected: ["AGENTS.override.md", "hooks.json", ".env"],
    hidden: ["shell_snapshots"],
    projectSettings: [".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
    projectMemory: ["AGENTS.md", "AGENTS.override.md"],
  },
});

export const OPENCODE = definitionOf({
  name: "opencode",
  title: "OpenCode",
  command: ["opencode", "acp"],
  login: "Log in with `opencode auth login`, or set the provider's API key",
  // Left to itself, it asks for neither.
  env: ({ skipPermissions }) =>
    skipPermissions ? {} : { OPENCODE_PERMISSION: '{"bash":"ask","webfetch":"ask"}' },
  countsOnlyLastRequest: true,
}, {
  npmPackage: "opencode-ai",
  variables: () => ["OPENCODE_*", "BUN_JSC_*", ...MODEL_PROVIDER_VARIABLES],
  files: {
    ...NO_FILES,
    configDir: ".local/share/opencode",
    read: [".config/opencode", ".opencode"],
    projectSettings: ["opencode.json", "opencode.jsonc", ".opencode"],
    projectMemory: ["AGENTS.md"],
  },
});

export const ANY_ACP = definitionOf({
  name: "acp",
  title: "The ACP agent",
  login: "Log in with the agent's own command line",
}, { files: NO_FILES, variables: () => [] });
