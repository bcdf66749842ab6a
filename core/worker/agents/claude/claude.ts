import type { Clock } from "../../../base/clock.ts";
import { Prices } from "../../../base/prices/prices.ts";
import type { Backend, BackendDefinition } from "../backend.ts";
import { cliBackend, followCli } from "../follow_cli.ts";
import { CLAUDE_TOOLS, claudeCommand } from "./command.ts";
import { Dialogue } from "./dialogue.ts";
import { claudeModelKey, modelProblem } from "./models.ts";
import { decideOutcome } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export const CLAUDE: BackendDefinition = {
  create: createClaudeBackend,
  title: "Claude Code",
  program: "claude",
  npmPackage: "@anthropic-ai/claude-code",
  refusesRoot: true,
  options: {},
  efforts: ["low", "medium", "high", "xhigh", "max"],
  modelProblem,
  tools: CLAUDE_TOOLS,
  modelKey: ({ model }) => claudeModelKey(model),
  conversations: {
    // It names a folder after the conversation's first cwd, and looks in all of them.
    locate: `
projects=\${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects
candidates=("$projects"/*/"$id.jsonl")
folder=$(pwd -P)
folder=\${folder//[^a-zA-Z0-9]/-}
usual=$projects/\${folder:0:200}/$id.jsonl`,
    listFolder(cwd) {
      const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
      // A longer name is cut short, and given a hash.
      const pattern = name.length > 200 ? `${name.slice(0, 200)}*` : name;
      return `candidates=("$projects"/${pattern}/*-*-*.jsonl)`;
    },
    folderVariables: ["CLAUDE_CONFIG_DIR"],
    idField: "uuid",
    stampedFields: ["sessionId", "promptId", "cwd", "gitBranch", "version", "slug"],
    setId(entry, id) {
      if ("sessionId" in entry) entry.sessionId = id;
    },
    // A log of its requests, which its own branches leave behind too.
    skippedTypes: ["api-request", "api-request-blob", "api-request-shape"],
  },
  files: {
    configDir: ".claude",
    configVariable: "CLAUDE_CONFIG_DIR",
    read: [".claude.json", ".local/share/claude"],
    reservedFiles: { "settings.json": "{}\n", "settings.local.json": "{}\n", "CLAUDE.md": "" },
    // It lists MCP servers.
    reservedIfMoved: { ".claude.json": "{}\n" },
    reservedFolders: "agents agent-memory commands hooks output-styles plugins rules skills".split(
      " ",
    ),
    protected: [".config.json", "local"],
    hidden: ["session-env", "shell-snapshots"],
    extraRule: "allow_claude_project",
    projectSettings: [".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
    projectMemory: ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"],
  },
  variables: (env) => [
    ...["ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "MAX_*_TOKENS", "*_TIMEOUT_MS", "MCP_*TIMEOUT"],
    // How the operator of a container lets it run as root.
    "IS_SANDBOX",
    // A cloud's keys are its login only if the model is there.
    ...env.CLAUDE_CODE_USE_BEDROCK ? ["AWS_*"] : [],
    ...env.CLAUDE_CODE_USE_VERTEX ? ["GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_*", "VERTEX_*"] : [],
    ...env.CLAUDE_CODE_USE_FOUNDRY ? ["AZURE_*"] : [],
  ],
};

export function createClaudeBackend(
  clock: Clock,
  prices: Prices = new Prices(undefined, clock),
): Backend {
  return cliBackend("claude", async (slot, turn, observer) => {
    const transcript = new Transcript(turn, prices);
    const dialogue = new Dialogue(turn, transcript);
    const stdin = dialogue.input.stream;
    // On SIGINT it reports what the turn has cost so far, and on SIGTERM nothing.
    const spec = { ...turn, ...claudeCommand(turn), stdin, isInterruptedFirst: true };
    const { end, errorOutput } = await followCli(clock, slot, spec, dialogue, observer);
    const outcome = decideOutcome(transcript.ending, end, errorOutput);
    return { ...outcome, ...await transcript.meter.reading() };
  });
}
