// Where each agent CLI keeps its settings and its memory. Those name commands and give orders,
// which the user's next unconfined session would follow, so a confined step may not write them.

export interface AgentFiles {
  /** Under the home folder, unless the variable names another. */
  configDir: string;
  configVariable: string;
  /** Under the home folder, and read-only. */
  read: string[];
  /** In the config folder, with the content that changes nothing. A folder's name ends in "/". */
  reserved: Record<string, string>;
  /** In the config folder too, where even an empty one would have an effect. */
  protected: string[];
  /** Folders there with scripts that the CLI writes for itself. */
  hidden: string[];
}

const folders = (names: string) => Object.fromEntries(names.split(" ").map((name) => [name, ""]));

export const AGENT_FILES: Record<string, AgentFiles> = {
  claude: {
    configDir: ".claude",
    configVariable: "CLAUDE_CONFIG_DIR",
    read: [".claude.json", ".local/share/claude"],
    reserved: {
      "settings.json": "{}\n",
      "settings.local.json": "{}\n",
      "CLAUDE.md": "",
      ...folders("agents/ agent-memory/ commands/ hooks/ output-styles/ plugins/ rules/ skills/"),
    },
    protected: [".config.json", "local"],
    hidden: ["session-env", "shell-snapshots"],
  },
  pi: {
    configDir: ".pi/agent",
    configVariable: "PI_CODING_AGENT_DIR",
    read: [],
    reserved: {
      "settings.json": "{}\n",
      "models.json": '{ "providers": {} }\n',
      "mcp.json": '{ "mcpServers": {} }\n',
      ...folders("bin/ extensions/ git/ npm/ prompts/ skills/"),
    },
    protected: [
      ...["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"],
      ...["SYSTEM.md", "APPEND_SYSTEM.md", "trust.json"],
    ],
    hidden: [],
  },
};

/** In the working folder, for every step. These are read-only. */
export const PROJECT_SETTINGS = [
  ...[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
  ...[".pi/settings.json", ".pi/mcp.json", ".pi/extensions"],
];

/** One that exists is part of the work, and may be edited. */
export const PROJECT_MEMORY = [
  ...["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md", "AGENTS.override.md"],
  ...[".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"],
];
