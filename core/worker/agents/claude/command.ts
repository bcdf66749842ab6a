import type { History, Turn } from "../backend.ts";
import type { ProcessSpec } from "../../processes/process.ts";
import { DEFAULT_MODEL } from "./models.ts";
import { promptInput } from "./prompt.ts";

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
  const { flags: inputFlags, stdin } = promptInput(turn);
  return {
    argv: [
      "claude",
      "-p",
      ...flag("--output-format", "stream-json"),
      "--verbose",
      "--include-partial-messages",
      "--include-hook-events",
      ...inputFlags,
      ...flag("--model", turn.model || DEFAULT_MODEL),
      ...flag("--effort", turn.effort),
      ...turn.skipPermissions
        ? ["--dangerously-skip-permissions"]
        : flag("--permission-mode", "acceptEdits"),
      ...flag("--max-budget-usd", turn.maxCostUsd?.toString()),
      ...historyFlags(turn.history),
    ],
    env: { ...turn.env, ...Object.fromEntries(dropped.map((name) => [name, undefined])) },
    stdin,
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
      return ["--continue", "--fork-session"];
  }
}
