import type { Clock } from "../../../base/clock.ts";
import { MODEL_PROVIDER_VARIABLES } from "../../sandbox/variables.ts";
import { Prices } from "../../../base/prices/prices.ts";
import type { Backend, BackendDefinition } from "../backend.ts";
import { cliBackend, followCli } from "../follow_cli.ts";
import { PI_OPTIONS, PI_TOOLS, piCommand } from "./command.ts";
import { Dialogue } from "./dialogue.ts";
import { decideOutcome, piModelKey } from "./outcome.ts";
import { Transcript } from "./transcript.ts";

export const PI: BackendDefinition = {
  create: createPiBackend,
  title: "pi",
  program: "pi",
  npmPackage: "@earendil-works/pi-coding-agent",
  refusesRoot: false,
  neverAsks: true,
  options: PI_OPTIONS,
  tools: { builtIn: PI_TOOLS },
  modelKey: piModelKey,
  conversations: {
    // A chosen folder holds the files themselves, and the default one has a folder for each cwd.
    locate: `
agent=\${PI_CODING_AGENT_DIR:-$HOME/.pi/agent}
agent=\${agent/#\\~/$HOME}
chosen=\${session_dir:-$PI_CODING_AGENT_SESSION_DIR}
[ -n "$chosen" ] || chosen=$(cat .pi/settings.json "$agent/settings.json" 2>/dev/null |
  sed -n 's/.*"sessionDir" *: *"\\([^"]*\\)".*/\\1/p' | head -n 1)
chosen=\${chosen/#\\~/$HOME}
folder=$(pwd -P)
folder=\${folder#/}
folder=\${chosen:-$agent/sessions/--\${folder//[\\/\\\\:]/-}--}
candidates=("$folder"/*_"$id.jsonl" "$agent"/sessions/*/*_"$id.jsonl")
usual=$folder/restored_$id.jsonl`,
    listFolder: () => 'candidates=("$folder"/*.jsonl)',
    folderVariables: ["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
    idField: "id",
    stampedFields: [],
    setId(entry, id) {
      if (entry.type === "session") entry.id = id;
    },
    skippedTypes: [],
  },
  files: {
    configDir: ".pi/agent",
    configVariable: "PI_CODING_AGENT_DIR",
    read: [],
    reservedFiles: {
      "settings.json": "{}\n",
      "models.json": '{ "providers": {} }\n',
      "mcp.json": '{ "mcpServers": {} }\n',
    },
    reservedFolders: ["bin", "extensions", "git", "npm", "prompts", "skills"],
    protected: [
      ...["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"],
      ...["SYSTEM.md", "APPEND_SYSTEM.md", "trust.json"],
    ],
    hidden: [],
    projectSettings: [".pi/settings.json", ".pi/mcp.json", ".pi/extensions"],
    projectMemory: ["AGENTS.md", "AGENTS.override.md", ".pi/SYSTEM.md", ".pi/APPEND_SYSTEM.md"],
  },
  variables: () => ["PI_*", ...MODEL_PROVIDER_VARIABLES],
};

export function createPiBackend(
  clock: Clock,
  prices: Prices = new Prices(undefined, clock),
): Backend {
  return cliBackend("pi", async (slot, turn, observer) => {
    const transcript = new Transcript(turn, prices);
    const signal = AbortSignal.any([turn.signal, transcript.overspent]);
    const dialogue = new Dialogue(turn, transcript);
    const spec = { ...turn, ...piCommand(turn), stdin: dialogue.input.stream, signal };
    const ended = await followCli(clock, slot, spec, dialogue, observer);
    ended.errorOutput = dialogue.refusal ?? ended.errorOutput;
    const outcome = decideOutcome(transcript, ended, turn, clock.nowMs());
    const isCutShort = outcome.kind === "stopped" && !turn.signal.aborted;
    return {
      ...isCutShort ? { kind: "out_of_budget" } : outcome,
      ...await transcript.meter.reading(),
    };
  });
}
