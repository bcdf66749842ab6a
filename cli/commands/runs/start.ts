// The commands of `ray runs` that make a run: `start` and `fork`.

import { systemRandom } from "../../../core/base/ids.ts";
import type { ForkedRun, StartedRun } from "../../../protocol/replies/mod.ts";
import { type FlagValues, numberFlag, switchFlag, textFlag, usageError } from "../../flags.ts";
import { sanitize, stderr } from "../../terminal/output.ts";
import { report } from "../../terminal/report.ts";
import { Budget, Duration, JsonText, Positive, Text } from "../../values.ts";
import { pathOf, remoteCommand } from "./connect.ts";
import { askModeOf, WAIT_FLAGS, waitForEnd } from "./follow.ts";

export const LIMIT_FLAGS = {
  "budget": numberFlag("USD", "set the run's max_cost_usd", Budget),
  "max-steps": numberFlag("N", "set the run's max_steps", Positive),
  "run-timeout": textFlag("DURATION", "set the run's run_timeout_ms, such as 2h", Duration),
};

export function limitFields(flags: FlagValues<typeof LIMIT_FLAGS>) {
  return {
    max_cost_usd: flags.budget,
    max_steps: flags["max-steps"],
    run_timeout_ms: flags["run-timeout"],
  };
}

export const startCommand = remoteCommand({
  usage: "start <workflow>",
  summary: "start a workflow of any form, and print the run's id",
  flags: {
    "input": textFlag("TEXT", "the input, as a string", Text),
    "input-json": textFlag("JSON", "the input, as any JSON value", JsonText),
    "title": textFlag("TEXT", "what to call the run (default: its workflow's title)", Text),
    "model": textFlag("NAME", "the model for a state workflow's prompts"),
    "worktree": switchFlag("give a state workflow a git worktree and a branch of its own"),
    "idempotency-key": textFlag("KEY", "a repeat with this key gives the same run"),
    ...LIMIT_FLAGS,
    "wait": switchFlag("wait for the end, print the output, and exit 0 only on success"),
    ...WAIT_FLAGS,
  },
  async run(remote, [workflow], flags) {
    if (flags["on-ask"] && !flags.wait) throw usageError("--on-ask needs --wait");
    const askMode = askModeOf(flags);
    const input = flags["input-json"] ?? flags.input;
    const body = {
      project: remote.project,
      definition_id: workflow,
      input,
      title: flags.title,
      model: flags.model,
      worktree: flags.worktree || undefined,
      idempotency_key: flags["idempotency-key"] ?? systemRandom.hex(32),
      ...limitFields(flags),
    };
    const started = await remote.call<StartedRun>("POST", "/runs", { body });
    // A random key repeats only after a lost reply, and then the run is the one just asked for.
    if (flags["idempotency-key"] && started.already_started) {
      stderr.line(
        `Nothing new was started: this key already made a run of ${started.definition_id}`,
      );
    }
    if (!flags.wait) return report(started, () => started.run_id);
    stderr.line(`Run ${started.run_id}`);
    return await waitForEnd(remote, started.run_id, askMode);
  },
});

export const forkCommand = remoteCommand({
  usage: "fork <run>",
  summary: "start a new run at one of a run's steps, and print its id",
  flags: {
    "at": textFlag("STEP", "a step's key, or its name for the last visit"),
    "input": textFlag("TEXT", "a new input for that step, as a string", Text),
    "input-json": textFlag("JSON", "a new input for that step, as any JSON value", JsonText),
    "title": textFlag("TEXT", "what to call the fork (default: the original's title)", Text),
    "fresh": switchFlag("let that step begin a new conversation"),
    "force": switchFlag("also repeat at_most_once steps that have run"),
    ...LIMIT_FLAGS,
  },
  async run(remote, [runId = ""], flags) {
    const { at, title, fresh, force } = flags;
    if (!at) throw usageError("ray runs fork needs a step", "Name it with --at");
    const body = {
      ...{ at, title, fresh, force, ...limitFields(flags) },
      input: flags["input-json"] ?? flags.input,
      idempotency_key: systemRandom.hex(32),
    };
    const fork = await remote.call<ForkedRun>("POST", `${pathOf(runId)}/fork`, { body });
    for (const note of fork.notes) stderr.line(sanitize(note));
    report(fork, () => fork.run_id);
  },
});
