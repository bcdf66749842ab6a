// What the command line does with an ask: it prompts on the terminal, or prints it as JSON.

import { basename } from "node:path";
import { explain } from "../../core/base/errors.ts";
import {
  answerLocalAsk,
  diffOfLocalRun,
  type LocalRun,
  type OpenAsk,
  untilAskCloses,
} from "../../core/commands/local_run.ts";
import { answerText } from "../../core/commands/signals.ts";
import type { RunSummary } from "../../core/views/local_runs.ts";
import { usageError } from "../flags.ts";
import { diffText, paintDiff } from "../terminal/diff.ts";
import { paint, sanitize, stderr, warn } from "../terminal/output.ts";
import {
  choicesLine,
  hasTerminal,
  printHowToAnswer,
  readReply,
  type Reply,
} from "../terminal/prompt.ts";
import { printsJson, report } from "../terminal/report.ts";
import { diffCommand, resumeCommand, type RunFlags } from "./run_flags.ts";

export type AskMode = RunSummary["settings"]["onAsk"];

export function askMode(flag: RunFlags["on-ask"], saved: AskMode | undefined): AskMode {
  if (flag === "prompt" && !hasTerminal()) {
    throw usageError(
      "--on-ask=prompt needs a terminal on stdin and stderr",
      "Use --on-ask=pause, which prints the command that answers",
    );
  }
  if (flag) return flag === "prompt" ? "wait" : flag;
  if (printsJson()) return saved === "reject" ? saved : "pause";
  if (saved === undefined) return hasTerminal() ? "wait" : "reject";
  return saved === "wait" && !hasTerminal() ? "pause" : saved;
}

/** The answer that a resume's flags give to the run's oldest open ask, if any. */
export function answerOf(
  ask: OpenAsk | undefined,
  { choice, input }: RunFlags,
): string | undefined {
  if (choice === undefined) return input;
  if (ask) return answerText(ask, { choice, response: input });
  throw usageError("The run is not asking anything", "Resume it without --choice");
}

export async function promptForAnswer(
  local: LocalRun,
  ask: OpenAsk,
  flags: RunFlags,
  signal: AbortSignal,
): Promise<Reply["kind"]> {
  const diff = await diffOf(local, ask, flags);
  if (signal.aborted) return "aborted";
  if (diff) stderr.raw(`\n${paintDiff(diff)}`);
  const closed = new AbortController();
  const close = () => closed.abort();
  untilAskCloses(local, ask.id, AbortSignal.any([closed.signal, signal]))
    .then(close, close);
  const reply = await askOnTerminal(ask, closed.signal);
  close();
  if (reply.kind !== "answer") return reply.kind;
  if (await answerLocalAsk(local, ask, reply.text, signal)) return reply.kind;
  warn("That is none of the choices");
  return await promptForAnswer(local, { ...ask, showsDiff: undefined }, flags, signal);
}

/** If the changes cannot be read, the reason stands in their place, and the ask is still put. */
async function diffOf(local: LocalRun, ask: OpenAsk, flags: RunFlags): Promise<string | undefined> {
  return ask.showsDiff && await diffOfLocalRun(local, ask.stepKey).then(
    (diff) => diffText(diff, diffCommand(local.runId, ask.stepKey, flags)),
    (error: unknown) => `The changes cannot be shown. ${sanitize(explain(error))}\n`,
  );
}

/** Prints the oldest open ask as JSON, and returns the exit status that means "asking". */
export async function reportAsking(
  local: LocalRun,
  { id: runId, settings, asks }: RunSummary,
  flags: RunFlags,
): Promise<number> {
  const [ask, ...others] = asks;
  const answer = ask?.choices ? '--choice "[your choice]"' : '--input "[your response]"';
  const asking = {
    status: "asking",
    run_id: runId,
    workflow: basename(settings.origin),
    asking: {
      ask_id: ask?.id,
      agent_id: ask?.agentId,
      prompt: ask?.question,
      choices: ask?.choices?.map(({ label }) => label),
      files: ask?.displayed?.length ? shownFilesOf(ask) : undefined,
      diff: ask && await diffOf(local, ask, flags),
    },
    pending_count: others.length,
    resume: `${resumeCommand(runId, flags)} ${answer}`,
  };
  report(asking, () => JSON.stringify(asking, null, 2));
  return 2;
}

function askOnTerminal(ask: OpenAsk, signal: AbortSignal): Promise<Reply> {
  stderr.raw(`\n${paint("yellow", `${ask.agentId} asks:`)}\n${sanitize(ask.question).trim()}\n`);
  if (ask.choices) stderr.line(choicesLine(ask.choices.map(({ label }) => label)));
  for (const path of shownFilesOf(ask)) stderr.line(`  See ${path}`);
  printHowToAnswer(ask.expiresMs);
  return readReply(signal);
}

function shownFilesOf({ folder, displayed = [] }: OpenAsk): string[] {
  return displayed.map(({ name }) => `${folder}/${name}`);
}
