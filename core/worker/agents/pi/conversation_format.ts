import type { ConversationFormat } from "../conversation_file.ts";

export const PI_CONVERSATIONS: ConversationFormat = {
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
  idField: "id",
  stampedFields: [],
  skippedTypes: [],
};
