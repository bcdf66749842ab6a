import * as z from "zod";
import type { Turn } from "../backend.ts";
import type { ProcessSpec } from "../../processes/process.ts";

/** pi never asks before it uses a tool, so keeping permissions means taking its shell away. */
const TOOLS_WITHOUT_SHELL = ["read", "edit", "write", "grep", "find", "ls"];
export const PI_TOOLS = [...TOOLS_WITHOUT_SHELL, "bash"];

export function piCommand(turn: Turn): Pick<ProcessSpec, "argv"> {
  const options = PiOptions.parse(turn.options);
  return {
    argv: [
      ...["pi", "--mode", "rpc"],
      ...modelFlags(turn.model, options.provider),
      ...flag("--thinking", turn.effort || options.thinking),
      ...turn.tools
        ? onlyTools(turn.tools, options, turn.skipPermissions)
        : toolFlags(options, turn.skipPermissions),
      ...options.no_extensions ? ["--no-extensions"] : [],
      ...options.no_skills ? ["--no-skills"] : [],
      ...(options.extensions ?? []).flatMap((path) => flag("--extension", path)),
      ...(options.skills ?? []).flatMap((path) => flag("--skill", path)),
      ...flag("--session-dir", options.session_dir),
      ...historyFlags(turn),
    ],
  };
}

export function promptOf(turn: Turn): string {
  return (opensWithSubstitutedSlash(turn) ? `\u200b\n${turn.prompt}` : turn.prompt).trim();
}

/**
 * pi takes a slash at the start for a command, a skill or a template, which only the author may
 * name. The prompt is trimmed first, so what goes in front is a zero-width space.
 */
function opensWithSubstitutedSlash({ prompt, substituted = [] }: Turn): boolean {
  const at = prompt.search(/\S/);
  return prompt[at] === "/" && substituted.some(({ from, to }) => from <= at && at < to);
}

function flag(name: string, value: string | undefined): string[] {
  return value ? [name, value] : [];
}

function modelFlags(model: string | undefined, provider: string | undefined): string[] {
  if (model) return [...flag("--provider", provider), ...flag("--model", model)];
  // pi refuses --provider alone, and dropping it could send the prompt to another company.
  return flag("--models", provider && `${provider}/**`);
}

function toolFlags(options: PiOptions, skipPermissions: boolean): string[] {
  if (options.no_tools) return ["--no-tools"];
  if (options.no_builtin_tools) return ["--no-builtin-tools"];
  if (options.tools?.length) return flag("--tools", options.tools.join(","));
  return skipPermissions ? [] : flag("--tools", TOOLS_WITHOUT_SHELL.join(","));
}

/** A state's list takes the place of the options, but grants nothing that permissions hold back. */
function onlyTools(listed: string[], options: PiOptions, skipPermissions: boolean): string[] {
  const granted = options.tools?.length ? options.tools : TOOLS_WITHOUT_SHELL;
  const tools = listed.filter((name) => skipPermissions || granted.includes(name));
  // pi keeps every MCP tool unless some entry has their prefix.
  return tools.length > 0 ? flag("--tools", [...tools, "mcp__"].join(",")) : ["--no-tools"];
}

function historyFlags({ history, cwd }: Turn): string[] {
  if (history.kind === "branch_latest") return flag("--fork", history.ids?.pi);
  if (!("conversation" in history)) return [];
  // From another folder --session asks whether to fork, and takes the prompt for the answer.
  const isSameFolder = history.kind === "continue" && history.conversation.cwd === cwd;
  return flag(isSameFolder ? "--session" : "--fork", history.conversation.id);
}

const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

const Word = z.string().regex(/^[^\0]+$/);
const Switch = z.boolean().describe("true or false");
const Paths = z.array(Word).describe("a list of paths, such as [./one, ./two]");

export const PI_OPTIONS = {
  provider: Word.describe("a provider's name, such as anthropic"),
  thinking: z.enum(THINKING_LEVELS).describe(`one of ${THINKING_LEVELS.join(", ")}`),
  no_tools: Switch,
  no_builtin_tools: Switch,
  tools: z.array(Word).describe("a list of tool names, such as [read, grep]"),
  extensions: Paths,
  skills: Paths,
  no_extensions: Switch,
  no_skills: Switch,
  session_dir: Word.describe("the path of a folder"),
};

const PiOptions = z.object(PI_OPTIONS).partial();
type PiOptions = z.infer<typeof PiOptions>;
