// What the command line does with an ask: it prompts on the terminal, or prints it as JSON.

import { basename } from "node:path";
import {
  answerLocalAsk,
  type LocalRun,
  type OpenAsk,
  untilAskCloses,
} from "../../core/commands/local_run.ts";
import type { RunSummary } from "../../core/views/local_runs.ts";
import { usageError } from "../flags.ts";
import { stderr, stdout, warn } from "../terminal/output.ts";
import { askOnTerminal, type Reply } from "../terminal/question.ts";
import { resumeCommand, type RunFlags } from "./run_flags.ts";

export type AskMode = RunSummary["settings"]["onAsk"];

export function askMode(flag: RunFlags["on-ask"], saved: AskMode | undefined): AskMode {
  const hasTerminal = Deno.stdin.isTerminal() && stderr.isTerminal;
  if (flag === "prompt" && !hasTerminal) {
    throw usageError(
      "--on-ask=prompt needs a terminal on stdin and stderr",
      "Use --on-ask=pause, and answer with ray --resume ID --input TEXT",
    );
  }
  if (flag) return flag === "prompt" ? "wait" : flag;
  if (saved === undefined) return hasTerminal ? "wait" : "reject";
  return saved === "wait" && !hasTerminal ? "pause" : saved;
}

export async function promptForAnswer(
  local: LocalRun,
  ask: OpenAsk,
  signal: AbortSignal,
): Promise<Reply["kind"]> {
  const closed = new AbortController();
  const close = () => closed.abort();
  untilAskCloses(local, ask.id, AbortSignal.any([closed.signal, signal]))
    .then(close, close);
  const reply = await askOnTerminal(ask, closed.signal);
  close();
  if (reply.kind !== "answer") return reply.kind;
  if (await answerLocalAsk(local, ask, reply.text, signal)) return reply.kind;
  warn("That is none of the choices");
  return await promptForAnswer(local, ask, signal);
}

/** Prints the oldest open ask as JSON, and returns the exit status that means "asking". */
export function reportAsking({ id: runId, settings, asks }: RunSummary, flags: RunFlags): number {
  const [ask, ...others] = asks;
  const report = {
    status: "asking",
    run_id: runId,
    workflow: basename(settings.origin),
    asking: {
      ask_id: ask?.id,
      agent_id: ask?.agentId,
      prompt: ask?.question,
      choices: ask?.choices?.map(({ label }) => label),
    },
    pending_count: others.length,
    resume: `${resumeCommand(runId, flags)} --input "[your response]"`,
  };
  stdout.line(JSON.stringify(report, null, 2));
  return 2;
}
