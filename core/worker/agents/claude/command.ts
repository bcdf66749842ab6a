import type { Json, JsonObject } from "../../../base/json.ts";
import type { BackendDefinition, History, Turn } from "../backend.ts";
import type { ProcessSpec } from "../../processes/process.ts";
import { DEFAULT_MODEL } from "./models.ts";

/** Set when `ray` runs inside Claude Code. They would attach the new process to that session. */
const NESTING_VARIABLES = [
  "CLAUDECODE",
  "CLAUDE_CODE_CHILD_SESSION",
  "CLAUDE_CODE_ENTRYPOINT",
  "CLAUDE_CODE_MESSAGING_SOCKET",
  "CLAUDE_CODE_MESSAGING_TOKEN",
  "CLAUDE_CODE_SESSION_ID",
];

const ASKING_FLAGS = [
  "--permission-prompt-tool=stdio",
  // That flag also brings tools whose dialogs need more than a yes or a no.
  "--disallowedTools=AskUserQuestion,EnterPlanMode,ExitPlanMode",
];

export const CLAUDE_TOOLS: BackendDefinition["tools"] = {
  builtIn: [
    ...["Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "Skill", "ToolSearch"],
    ...["WebFetch", "WebSearch", "Write"],
  ],
  problemWith(name) {
    if (name.startsWith("mcp__")) return "cannot be kept to some of its MCP tools";
    return name.toLowerCase() === "default" ? `takes "${name}" to mean every tool` : undefined;
  },
};

export function claudeCommand(turn: Turn): Pick<ProcessSpec, "argv" | "env"> {
  // This variable would win over --effort.
  const dropped = [...NESTING_VARIABLES, ...(turn.effort ? ["CLAUDE_CODE_EFFORT_LEVEL"] : [])];
  return {
    argv: [
      "claude",
      "-p",
      ...flag("--output-format", "stream-json"),
      "--verbose",
      "--include-partial-messages",
      "--include-hook-events",
      ...flag("--input-format", "stream-json"),
      ...flag("--model", turn.model || DEFAULT_MODEL),
      ...flag("--effort", turn.effort),
      ...turn.skipPermissions
        ? ["--dangerously-skip-permissions"]
        : flag("--permission-mode", "acceptEdits"),
      ...turn.askPermission && !turn.skipPermissions ? ASKING_FLAGS : [],
      ...flag("--max-budget-usd", turn.maxCostUsd?.toString()),
      // --tools covers only the built-in ones, so the MCP servers are left out.
      ...turn.tools ? [`--tools=${turn.tools.join(",")}`, "--strict-mcp-config"] : [],
      ...historyFlags(turn.history),
    ],
    env: { ...turn.env, ...Object.fromEntries(dropped.map((name) => [name, undefined])) },
  };
}

/** A value that opens with a dash is joined to its flag, so that it cannot be read as another. */
function flag(name: string, value: string | undefined): string[] {
  if (!value) return [];
  return value.startsWith("-") ? [`${name}=${value}`] : [name, value];
}

function historyFlags(history: History): string[] {
  switch (history.kind) {
    case "fresh":
      return [];
    case "continue":
      return flag("--resume", history.conversation.id);
    case "branch":
      return [...flag("--resume", history.conversation.id), "--fork-session"];
    case "branch_latest":
      return history.ids?.claude ? [...flag("--resume", history.ids.claude), "--fork-session"] : [];
  }
}

// Claude Code attaches the file that an `@path` in its prompt names, whatever the permissions.
// It looks only in a message's last block. So a prompt whose substituted text has such a mention
// goes unchanged in a first block, and a second repeats the mentions that its author wrote.

/** Wider than the CLI's own rule, so that it errs toward keeping text as text. */
const POSSIBLE_MENTION = /(?<![A-Za-z0-9])@/;
/** After a space, or a Japanese full stop, comma, question mark or exclamation mark. */
const MENTION_START = /(?<=^|[\s\u3002\u3001\uff1f\uff01])@/g;
const MENTION = /^@(?:"[^"]+"|\S+)/;

export function userMessage(
  { prompt, substituted = [] }: Pick<Turn, "prompt" | "substituted">,
): JsonObject {
  const message = (content: Json) => ({ type: "user", message: { role: "user", content } });
  if (!substituted.some(({ from, to }) => POSSIBLE_MENTION.test(prompt.slice(from, to)))) {
    // The CLI would take a slash at the very start for one of its own commands.
    return message(prompt.startsWith("/") ? `\n${prompt}` : prompt);
  }
  const ending = ["(End of the prompt.)", ...authorsMentions(prompt, substituted)].join(" ");
  return message([prompt, ending].map((text) => ({ type: "text", text })));
}

/** The path may be substituted, as in `@{{task_folder}}/plan.md`, so long as the `@` is not. */
function authorsMentions(prompt: string, substituted: NonNullable<Turn["substituted"]>): string[] {
  const mentions: string[] = [];
  let next = 0;
  for (const { index } of prompt.matchAll(MENTION_START)) {
    while ((substituted[next]?.to ?? Infinity) <= index) next++;
    if ((substituted[next]?.from ?? Infinity) <= index) continue;
    mentions.push(...prompt.slice(index).match(MENTION) ?? []);
  }
  return mentions;
}
