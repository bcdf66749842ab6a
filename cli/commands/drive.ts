// Executes one run in this process, and shows it, until it ends, needs an answer or is stopped.

import { setImmediate } from "node:timers/promises";
import { followJournal } from "../../core/engine/journal.ts";
import { getRun } from "../../core/engine/runs.ts";
import type { Runtime } from "../../core/runtime.ts";
import { openAsks } from "../../core/engine/asks/asks.ts";
import { loadSettings } from "../../core/forms/state/settings.ts";
import type { Store } from "../../core/store/store.ts";
import type { Config } from "../project/config.ts";
import { onSignals } from "../signals.ts";
import { dollars, paint, stderr, stdout } from "../terminal/output.ts";
import { RunScreen } from "../terminal/run_screen.ts";
import { putQuestion, reportAsking } from "./run_asks.ts";
import { resumeCommand, type RunFlags } from "./run_flags.ts";

interface Session {
  runId: string;
  /** What the journal held before is not shown again. */
  afterSeq: number;
  config: Config;
  flags: RunFlags;
}

/** Why this process leaves a run that has not ended. */
type Stop =
  | { kind: "asking" }
  | { kind: "stopped"; cause: string }
  | { kind: "broken"; error: unknown };

/** Resolves with the exit status. */
export async function drive(runtime: Runtime, session: Session): Promise<number> {
  const { store, clock } = runtime.engine;
  const { runId, config, flags } = session;
  const stopping = new AbortController();
  const stop = (why: Stop) => stopping.abort(why);
  using _ = onSignals(["SIGINT", "SIGTERM", "SIGHUP"], (cause) => stop({ kind: "stopped", cause }));
  const maxTimeMs = flags["max-time"];
  if (maxTimeMs) {
    clock.alarm(clock.nowMs() + maxTimeMs, () => stop({ kind: "stopped", cause: "--max-time" }));
  }
  runtime.failure.then((error) => stop({ kind: "broken", error }));

  await runtime.start();
  using screen = new RunScreen(runtime.engine, runId, session.afterSeq, {
    name: config.name ?? "",
    quiet: flags.quiet ?? false,
    verbose: config.verbose ?? false,
    // Under pause, stdout is for the result or the question alone.
    printsToStderr: loadSettings(store, runId).onAsk === "pause",
  });
  await attend(runtime, session, screen, stopping.signal, stop);
  await runtime.runner.stop();

  const why = stopping.signal.reason as Stop | undefined;
  if (why?.kind === "broken") throw why.error;
  screen.showRest();
  const run = getRun(store, runId);
  if (run.status === "succeeded") return reportResult(store, runId);
  if (run.status === "running" && why?.kind === "asking" && openAsks(store, runId).length > 0) {
    return reportAsking(store, runId, flags);
  }
  const cause = run.error ?? `stopped by ${why?.kind === "stopped" ? why.cause : "a signal"}`;
  throw new Error(`${cause}\nContinue with: ${resumeCommand(runId, flags)}`);
}

/** While a question is open the run goes on, and what it says waits in the journal. */
async function attend(
  { engine, runner }: Runtime,
  { runId, afterSeq }: Session,
  screen: RunScreen,
  signal: AbortSignal,
  stop: (why: Stop) => void,
): Promise<void> {
  const { store, clock } = engine;
  const mayPrompt = loadSettings(store, runId).onAsk === "wait";
  let leaving: Promise<void> | undefined;
  for await (const page of followJournal(engine, runId, afterSeq, signal)) {
    // The commit that wrote this page may have begun a step, which is started first.
    await setImmediate();
    if (signal.aborted) return;
    screen.show(page);
    const ask = store.agents.anyWithStatus.get({ runId, status: "asking" }) && screen.isCaughtUp &&
      openAsks(store, runId).find(({ expiresMs = Infinity }) => expiresMs > clock.nowMs());
    if (ask && !mayPrompt && !store.attempts.anyLive.get({ runId })) stop({ kind: "asking" });
    if (ask && mayPrompt && !leaving) {
      const reply = await putQuestion(engine, ask, signal);
      if (reply === "interrupted") stop({ kind: "stopped", cause: "SIGINT" });
      // The other agents' steps finish first, as they do under --on-ask=pause.
      if (reply === "later") leaving = runner.quiesce().then(() => stop({ kind: "asking" }));
    }
    screen.board.show();
  }
}

function reportResult(store: Store, runId: string): number {
  const { costUsd } = getRun(store, runId);
  stderr.raw(`${paint("green", "Completed")}${costUsd > 0 ? `, ${dollars(costUsd)}` : ""}\n`);
  const result = store.runValues.byName.get({ runId, name: "output" })?.value;
  if (result) stdout.line(String(result));
  return 0;
}
