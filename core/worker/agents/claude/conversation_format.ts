import type { ConversationFormat } from "../conversation_file.ts";

export const CLAUDE_CONVERSATIONS: ConversationFormat = {
  // It names a folder after the conversation's first cwd, and looks in all of them.
  locate: `
projects=\${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects
candidates=("$projects"/*/"$id.jsonl")
folder=$(pwd -P)
folder=\${folder//[^a-zA-Z0-9]/-}
usual=$projects/\${folder:0:200}/$id.jsonl`,
  idField: "uuid",
  stampedFields: ["sessionId", "promptId", "cwd", "gitBranch", "version", "slug"],
  // A log of its requests, which its own branches leave behind too.
  skippedTypes: ["api-request", "api-request-blob", "api-request-shape"],
};
