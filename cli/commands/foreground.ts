// Executes one run in this process, and shows it, until it ends, needs an answer or is stopped.

import { systemClock } from "../../core/base/clock.ts";
import {
  costOfLocalRun,
  drainLocalRun,
  executeLocalRun,
  type LocalRun,
  summarizeLocalRun,
} from "../../core/commands/local_run.ts";
import type { Config } from "../project/config.ts";
import { onSignals } from "../signals.ts";
import { dollars, paint, stderr, stdout } from "../terminal/output.ts";
import { progressLine } from "../terminal/progress.ts";
import { StatusBoard } from "../terminal/status_board.ts";
import { type AskMode, promptForAnswer, reportAsking } from "./asks.ts";
import { resumeCommand, type RunFlags } from "./run_flags.ts";

interface Options {
  /** Events up to this one were shown by an earlier process. */
  afterSeq: number;
  onAsk: AskMode;
  config: Config;
  flags: RunFlags;
}

/** The reason for leaving a run at an ask. Any other reason is the name of a signal or a flag. */
const ASKING = "asking";

/** Resolves with the exit status. */
export async function runInForeground(
  local: LocalRun,
  { afterSeq, onAsk, config, flags }: Options,
): Promise<number> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const stop = (reason: string) => stopping.abort(reason);
  using _ = onSignals(["SIGINT", "SIGTERM", "SIGHUP"], stop);
  const maxTimeMs = flags["max-time"];
  if (maxTimeMs) systemClock.alarm(systemClock.nowMs() + maxTimeMs, () => stop("--max-time"));

  using board = new StatusBoard(systemClock, config.name ?? "", () => costOfLocalRun(local));
  const detail = { quiet: flags.quiet ?? false, verbose: config.verbose ?? false };
  // Under --on-ask=pause, stdout is for the result or the question alone.
  const prints = onAsk === "pause" ? stderr : stdout;
  let draining: Promise<void> | undefined;
  for await (const { events, ask, isOnlyAsking } of executeLocalRun(local, afterSeq, signal)) {
    board.hide();
    for (const { event, atMs } of events) {
      board.update(event, atMs);
      if (event.kind === "print_output") prints.line(event.content);
      const line = progressLine(event, detail);
      if (line) stderr.raw(`${line}\n`);
    }
    if (isOnlyAsking && onAsk !== "wait") stop(ASKING);
    if (ask && onAsk === "wait" && !draining) {
      const reply = await promptForAnswer(local, ask, signal);
      if (reply === "interrupted") stop("SIGINT");
      // The other agents' steps finish first, as they do under --on-ask=pause.
      if (reply === "later") draining = drainLocalRun(local).then(() => stop(ASKING));
    }
    board.show();
  }
  board.hide();

  const run = await summarizeLocalRun(local);
  if (run.status === "succeeded") {
    const cost = run.costUsd > 0 ? `, ${dollars(run.costUsd)}` : "";
    stderr.raw(`${paint("green", "Completed")}${cost}\n`);
    if (run.result) stdout.line(run.result);
    return 0;
  }
  if (run.status === "running" && signal.reason === ASKING && run.asks.length > 0) {
    return reportAsking(run, flags);
  }
  const stoppedBy = signal.aborted && signal.reason !== ASKING ? signal.reason : "a signal";
  const cause = run.error ?? `stopped by ${stoppedBy}`;
  throw new Error(`${cause}\nContinue with: ${resumeCommand(run.id, flags)}`);
}
