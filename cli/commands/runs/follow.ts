// Following a daemon's run to its end: `ray runs wait`, `start --wait` and `watch`.

import { textOf } from "../../../core/base/json.ts";
import type { RunAsks } from "../../../protocol/replies/asks.ts";
import { type FlagValues, textFlag, usageError } from "../../flags.ts";
import { journalLine } from "../../terminal/journal.ts";
import { stderr, stdout, warn } from "../../terminal/output.ts";
import { hasTerminal } from "../../terminal/prompt.ts";
import { printsJson, report } from "../../terminal/report.ts";
import { oneOf } from "../../values.ts";
import {
  answerCommandOf,
  askPathOf,
  describeAsk,
  needsFiles,
  promptFor,
  readAsks,
} from "./asks.ts";
import { overviewOf, type Remote, remoteCommand } from "./connect.ts";

const ASKING_STATUS = 2;
const INTERRUPTED_STATUS = 130;

export const WAIT_FLAGS = {
  "on-ask": textFlag(
    "MODE",
    "prompt, pause (exit 2) or wait for another to answer (default: prompt on a terminal, else pause)",
    oneOf(["prompt", "pause", "wait"]),
  ),
};

type AskMode = NonNullable<FlagValues<typeof WAIT_FLAGS>["on-ask"]>;

export function askModeOf({ "on-ask": mode }: FlagValues<typeof WAIT_FLAGS>): AskMode {
  if (mode === "prompt" && !hasTerminal()) {
    throw usageError("--on-ask=prompt needs a terminal on stdin and stderr", "Use pause or wait");
  }
  return mode ?? (hasTerminal() && !printsJson() ? "prompt" : "pause");
}

export const waitCommand = remoteCommand({
  usage: "wait <run>",
  summary: "wait for a run's end and print its output; exits 2 if it asks something",
  flags: WAIT_FLAGS,
  run: (remote, [runId = ""], flags) => waitForEnd(remote, runId, askModeOf(flags)),
});

export const watchCommand = remoteCommand({
  usage: "watch <run>",
  summary: "print a run's steps and asks as they come, or with --json its journal",
  flags: {},
  async run(remote, [given = ""]) {
    const { run: { run_id: runId, present } } = await overviewOf(remote, given);
    if (present.activity === "no_worker") warn(present.sentence);
    const ended = new AbortController();
    let showing: Promise<void> | undefined;
    for await (const { seq, kind, payload, at } of remote.client.runs.watch(runId)) {
      const event = { run_id: runId, seq, kind, payload, at };
      report(event, () => journalLine(event));
      // A child's asks are not in this journal. If reading them fails, so will reading the journal.
      if (!printsJson()) showing ??= showAsks(remote, runId, ended.signal).catch(() => {});
    }
    ended.abort();
    await showing;
    const { run } = await overviewOf(remote, runId);
    const last = run.status === "succeeded" ? textOf(run.output) : run.present.command;
    if (last) stdout.line(run.status === "succeeded" ? last : `To move it on: ${last}`);
    return run.status === "succeeded" ? 0 : 1;
  },
});

/** Resolves with the exit status. */
export async function waitForEnd(remote: Remote, given: string, mode: AskMode): Promise<number> {
  const { run: { run_id: runId, present } } = await overviewOf(remote, given);
  if (present.activity === "no_worker") warn(present.sentence);
  const shown = new Set<string>();
  let now = await readAsks(remote, runId);
  for (; now.run_status === "running"; now = await readAsks(remote, runId, now.version)) {
    for (const ask of now.asks) {
      if (mode === "pause") return reportAsking(remote, now);
      if (shown.has(askPathOf(ask))) continue;
      shown.add(askPathOf(ask));
      if (mode === "wait" || needsFiles(ask)) {
        stderr.line(describeAsk(remote, ask));
        continue;
      }
      const reply = await promptFor(remote, runId, ask);
      if (reply === "later") return reportAsking(remote, await readAsks(remote, runId));
      if (reply === "interrupted") {
        stderr.line(`The run goes on. To wait again: ${remote.command(`runs wait ${runId}`)}`);
        return INTERRUPTED_STATUS;
      }
      // The other asks may have closed meanwhile.
      now = { ...now, version: "" };
      break;
    }
  }
  const { run } = await overviewOf(remote, runId);
  report(run, () => textOf(run.output));
  if (run.status === "succeeded") return 0;
  stderr.line(`Error: ${run.error}`);
  return 1;
}

async function showAsks(remote: Remote, runId: string, signal: AbortSignal): Promise<void> {
  let now: RunAsks | undefined;
  do {
    const shown = new Set(now?.asks.map(askPathOf));
    now = await readAsks(remote, runId, now?.version, signal);
    for (const ask of now.asks) {
      if (!shown.has(askPathOf(ask))) stdout.line(describeAsk(remote, ask));
    }
  } while (now.run_status === "running");
}

function reportAsking(remote: Remote, { run_id: runId, asks }: RunAsks): number {
  const resume = remote.command(`runs wait ${runId}`);
  report(
    {
      status: "asking",
      run_id: runId,
      asks: asks.map((ask) => ({ ...ask, command: answerCommandOf(remote, ask) })),
      resume,
    },
    () => [...asks.map((ask) => describeAsk(remote, ask)), `Then: ${resume}`].join("\n"),
  );
  return ASKING_STATUS;
}
