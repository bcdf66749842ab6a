// Following a daemon's run to its end: `ray runs wait`, `start --wait` and `watch`.

import { type Json, parseJson, textOf } from "../../../core/base/json.ts";
import { shellWord } from "../../../core/base/text.ts";
import type { InboxAsk, RunAsks } from "../../../protocol/replies/asks.ts";
import type { Overview } from "../../../protocol/replies/console.ts";
import type { Diff } from "../../../protocol/replies/diffs.ts";
import { ApiError } from "../../../sdk/errors.ts";
import { isOutage, retrying } from "../../../sdk/http/retry.ts";
import { type FlagValues, textFlag, usageError } from "../../flags.ts";
import { diffText, paintDiff } from "../../terminal/diff.ts";
import { journalLine } from "../../terminal/journal.ts";
import { stderr, stdout, warn } from "../../terminal/output.ts";
import {
  choicesLine,
  hasTerminal,
  printHowToAnswer,
  readReply,
  type Reply,
} from "../../terminal/prompt.ts";
import { printsJson, report } from "../../terminal/report.ts";
import { oneOf } from "../../values.ts";
import { pathOf, type Remote, remoteCommand } from "./connect.ts";

const POLL_MS = 20_000;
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
    const { run_id: runId, present } = await readRun(remote, given);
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
    const run = await readRun(remote, runId);
    const last = run.status === "succeeded" ? textOf(run.output) : run.present.command;
    if (last) stdout.line(run.status === "succeeded" ? last : `To move it on: ${last}`);
    return run.status === "succeeded" ? 0 : 1;
  },
});

/** Resolves with the exit status. */
export async function waitForEnd(remote: Remote, given: string, mode: AskMode): Promise<number> {
  const { run_id: runId, present } = await readRun(remote, given);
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
  const run = await readRun(remote, runId);
  report(run, () => textOf(run.output));
  if (run.status === "succeeded") return 0;
  stderr.line(`Error: ${run.error}`);
  return 1;
}

async function readRun(remote: Remote, runId: string): Promise<Overview["run"]> {
  return (await remote.call<Overview>("GET", `${pathOf(runId)}/overview`)).run;
}

/** Waits until they differ from those of `version`, also across a restart of the daemon. */
function readAsks(
  remote: Remote,
  runId: string,
  version?: string,
  signal?: AbortSignal,
): Promise<RunAsks> {
  const query = { version, wait_ms: POLL_MS };
  const read = () => remote.call<RunAsks>("GET", `${pathOf(runId)}/asks`, { query, signal });
  return retrying(read, { shouldRetry: isOutage, signal });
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

function askPathOf({ run_id: runId, ask_id: askId }: InboxAsk): string {
  return `${pathOf(runId)}/asks/${encodeURIComponent(askId)}`;
}

function needsFiles(ask: InboxAsk): boolean {
  return ask.file_affordance?.mode === "slot";
}

/** Unset if it needs files, which `ray runs answer` cannot send. */
function answerCommandOf(remote: Remote, ask: InboxAsk): string | undefined {
  if (needsFiles(ask)) return undefined;
  const flags = [ask.choices && "--choice CHOICE", ask.schema !== undefined && "--value JSON"];
  const answer = flags.filter(Boolean).join(" ") || "TEXT";
  return remote.command(`runs answer ${ask.run_id} ${answer} --ask ${shellWord(ask.ask_id)}`);
}

function diffCommandOf(remote: Remote, runId: string, at: string): string {
  return remote.command(`runs diff ${runId} --at ${shellWord(at)}`);
}

function questionOf(ask: InboxAsk): string {
  return [
    `${ask.title ?? ask.workflow_id} asks${ask.who ? ` ${ask.who.join(", ")}` : ""}:`,
    ask.prompt.trim(),
    ask.choices && choicesLine(ask.choices),
    ask.schema !== undefined && `  The value must fit: ${textOf(ask.schema)}`,
    ask.staged_files && `  The web UI shows ${ask.staged_files.map(({ name }) => name).join(", ")}`,
  ].filter(Boolean).join("\n");
}

/** The question, and how to answer it from another command. */
export function describeAsk(remote: Remote, ask: InboxAsk): string {
  const command = answerCommandOf(remote, ask);
  return [
    questionOf(ask),
    ask.timeout_at && `  Until ${ask.timeout_at}`,
    ask.diff_at && `  See its changes with: ${diffCommandOf(remote, ask.run_id, ask.diff_at)}`,
    command ? `  To answer: ${command}` : "  It needs files, so answer it in the web UI",
  ].filter(Boolean).join("\n");
}

/** Asks until the daemon takes the answer, or the ask closes in another way. */
async function promptFor(remote: Remote, runId: string, ask: InboxAsk): Promise<Reply["kind"]> {
  if (ask.diff_at) await printDiff(remote, ask.run_id, ask.diff_at);
  stderr.line(`\n${questionOf(ask)}`);
  printHowToAnswer(ask.timeout_at);
  const closed = new AbortController();
  const close = () => closed.abort();
  untilClosed(remote, runId, ask, closed.signal).then(close, close);
  using _ = { [Symbol.dispose]: close };
  while (true) {
    const body: { response?: string; value?: Json } = {};
    const parts = ask.schema === undefined
      ? ["response"]
      : [...ask.choices ? ["response"] : [], "value"];
    for (const part of parts) {
      const reply = await readReply(closed.signal, part === "value" ? "value> " : "> ");
      if (reply.kind === "aborted") stderr.line("It was answered elsewhere, or has closed");
      if (reply.kind !== "answer") return reply.kind;
      if (part === "value") body.value = valueOf(reply.text);
      else body.response = reply.text;
    }
    try {
      await remote.call("POST", askPathOf(ask), { body });
      return "answer";
    } catch (error) {
      if (!(error instanceof ApiError || isOutage(error))) throw error;
      warn((error as Error).message);
      // Only another person may answer it, so there is nothing to do but wait.
      if (error instanceof ApiError && error.status === 403) return "aborted";
    }
  }
}

/** What is not JSON is taken as a string, so that a word needs no quotes. */
function valueOf(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

async function printDiff(remote: Remote, runId: string, at: string): Promise<void> {
  await remote.call<Diff>("GET", `${pathOf(runId)}/diff`, { query: { at } }).then(
    (diff) => stderr.raw(`\n${paintDiff(diffText(diff, diffCommandOf(remote, runId, at)))}`),
    (error: Error) => warn(`The changes cannot be shown. ${error.message}`),
  );
}

async function untilClosed(remote: Remote, runId: string, ask: InboxAsk, signal: AbortSignal) {
  let now: RunAsks | undefined;
  do now = await readAsks(remote, runId, now?.version, signal); while (
    now.asks.some((open) => askPathOf(open) === askPathOf(ask))
  );
}
