import type { History, Turn } from "../backend.ts";
import type { ProcessSpec } from "../process.ts";

const DEFAULT_MODEL = "sonnet";

/** What a Claude Code that started `ray` left behind, which would tie the new one to it. */
const NESTING_VARIABLES = [
  "CLAUDECODE",
  "CLAUDE_CODE_CHILD_SESSION",
  "CLAUDE_CODE_ENTRYPOINT",
  "CLAUDE_CODE_MESSAGING_SOCKET",
  "CLAUDE_CODE_MESSAGING_TOKEN",
  "CLAUDE_CODE_SESSION_ID",
];

export function claudeCommand(turn: Turn): Pick<ProcessSpec, "argv" | "env" | "stdin"> {
  // This variable would win over --effort.
  const dropped = [...NESTING_VARIABLES, ...(turn.effort ? ["CLAUDE_CODE_EFFORT_LEVEL"] : [])];
  return {
    // Each value is joined to its flag, so that none can be read as a flag of its own.
    argv: [
      "claude",
      "-p",
      "--output-format=stream-json",
      "--verbose",
      "--include-partial-messages",
      `--model=${turn.model || DEFAULT_MODEL}`,
      ...(turn.effort ? [`--effort=${turn.effort}`] : []),
      turn.skipPermissions ? "--dangerously-skip-permissions" : "--permission-mode=acceptEdits",
      ...(turn.maxCostUsd === undefined ? [] : [`--max-budget-usd=${turn.maxCostUsd}`]),
      ...historyFlags(turn.history),
    ],
    env: { ...turn.env, ...Object.fromEntries(dropped.map((name) => [name, undefined])) },
    // The CLI would take a slash at the very start for one of its own commands.
    stdin: turn.prompt.startsWith("/") ? `\n${turn.prompt}` : turn.prompt,
  };
}

function historyFlags(history: History): string[] {
  switch (history.kind) {
    case "fresh":
      return [];
    case "continue":
      return [`--resume=${history.conversation.id}`];
    case "branch":
      return [`--resume=${history.conversation.id}`, "--fork-session"];
    case "branch_latest":
      return ["--continue", "--fork-session"];
  }
}
