import * as z from "zod";
import { shellWord } from "../../core/base/text.ts";
import { DEFAULT_BUDGET_USD } from "../../core/forms/state/launch.ts";
import { EFFORTS } from "../../core/worker/agents/registry.ts";
import { GRANT_FLAGS } from "../command.ts";
import { type FlagValues, numberFlag, switchFlag, textFlag, usageError } from "../flags.ts";
import type { Config } from "../project/config.ts";
import { Budget, Duration, Effort, JsonText, oneOf, Positive, Text, Timeout } from "../values.ts";

const RunId = z.string().regex(/^[\w-]{1,255}$/, "must be 1 to 255 letters, digits, _ or -");

export const BYPASS_FLAGS = {
  "goto": textFlag("STATE", "do not run the stopped state again: go on from this one"),
  "output-json": textFlag("JSON", "record the stopped step as done, with this output", JsonText),
  "step": textFlag("STEP", "the key of the stopped step, if there are several"),
};

/** As the API names them. */
export function bypassFields(flags: FlagValues<typeof BYPASS_FLAGS>, input: string | undefined) {
  const { goto, "output-json": output, step } = flags;
  if (goto !== undefined && output !== undefined) {
    throw usageError("--goto and --output-json cannot be given together", "Give one of them");
  }
  if (goto === undefined && input !== undefined) throw usageError("--input needs --goto here");
  if (goto === undefined && output === undefined && step !== undefined) {
    throw usageError("--step needs --goto or --output-json");
  }
  return { goto, input, output, step };
}

export const RUN_FLAGS = {
  "input": textFlag("TEXT", "the first state's input; with --resume, an answer or --goto's", Text),
  "resume": textFlag("ID", "continue a run"),
  "fork": textFlag("ID", "start a new run at one of this run's steps"),
  "at": textFlag("STEP", "with --fork or --diff, a step's key, or its name for the last visit"),
  "choice": textFlag("LABEL", "with --resume, one of the ask's choices; --input is then a comment"),
  "force": switchFlag("with --resume or --fork, also repeat at_most_once states"),
  "fresh": switchFlag("with --resume or --fork, go on in a new conversation"),
  ...BYPASS_FLAGS,
  "workflow-id": textFlag("ID", "the new run's id", RunId),
  "title": textFlag("TEXT", "what to call the new run (default: its workflow's title)", Text),
  "on-ask": textFlag(
    "MODE",
    "prompt, pause or reject (default: prompt on a terminal, else reject)",
    oneOf(["prompt", "pause", "reject"]),
  ),
  "max-time": textFlag("DURATION", "stop, resumably, after this long", Duration),
  "budget": numberFlag(
    "USD",
    `what the run may spend; 0 is unlimited (default: ${DEFAULT_BUDGET_USD})`,
    Budget,
  ),
  "timeout": numberFlag("SECONDS", "how long a step may be silent (default: 600)", Timeout),
  "model": textFlag("MODEL", "the model of prompts that name none", Text),
  "effort": textFlag("EFFORT", EFFORTS.join(", "), Effort),
  "dangerously-skip-permissions": switchFlag("let the agent use tools unasked (default: true)"),
  "sandbox": switchFlag("confine every step with bubblewrap"),
  "worktree": switchFlag("work in a git worktree, on a branch of the run's own"),
  "max-prompts": numberFlag("N", "the most model turns in flight (default: 16)", Positive),
  "continue-session": switchFlag("branch from the backend's latest conversation in this folder"),
  "no-wait": switchFlag("pause at a usage limit instead of sleeping through it"),
  "no-debug": switchFlag("keep no raw output under .raymond/debug"),
  "quiet": switchFlag("hide the model's chatter and tool calls"),
  "verbose": switchFlag("show more diagnostics"),
  "name": textFlag("TEXT", "what the terminal's title starts with", Text),
  "state-dir": { ...textFlag("DIR", "where runs are saved"), hidden: true },
  ...GRANT_FLAGS,
};

export type RunFlags = FlagValues<typeof RUN_FLAGS>;

/** The config, with each flag that was given in place of its key. */
export function withFlags(config: Config, flags: RunFlags): Config {
  return {
    ...config,
    budget: flags.budget ?? config.budget,
    timeout: flags.timeout ?? config.timeout,
    model: flags.model ?? config.model,
    effort: flags.effort ?? config.effort,
    dangerously_skip_permissions: flags["dangerously-skip-permissions"] ??
      config.dangerously_skip_permissions,
    sandbox: flags.sandbox ?? config.sandbox,
    max_prompts: flags["max-prompts"] ?? config.max_prompts,
    no_wait: flags["no-wait"] ?? config.no_wait,
    no_debug: flags["no-debug"] ?? config.no_debug,
    verbose: flags.verbose ?? config.verbose,
    name: flags.name ?? config.name,
  };
}

export function resumeCommand(runId: string, flags: RunFlags): string {
  return inPool(`ray --resume ${runId}`, flags);
}

export function diffCommand(runId: string, at: string, flags: RunFlags): string {
  return inPool(`ray --diff ${runId} --at ${shellWord(at)}`, flags);
}

function inPool(command: string, { "state-dir": stateDir }: RunFlags): string {
  return stateDir === undefined ? command : `${command} --state-dir ${shellWord(stateDir)}`;
}
