// Executes one run in this process, and shows it, until it ends, needs an answer or is stopped.

import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { followJournal } from "../../core/engine/journal.ts";
import { getRun } from "../../core/engine/runs.ts";
import { explain, RaylineError } from "../../core/errors.ts";
import { type Pool, storeFilesOf } from "../../core/pool.ts";
import { createRuntime, fileNameOf, type Runtime } from "../../core/runtime.ts";
import { answerAsk, type OpenAsk, openAsks } from "../../core/states/asks.ts";
import { stateEventOf } from "../../core/states/events.ts";
import { pickChoice } from "../../core/states/language/choices.ts";
import { loadSettings, type Settings } from "../../core/states/settings.ts";
import type { Entry } from "../../core/store/journal.ts";
import { tryLock } from "../../core/store/lock.ts";
import type { Store } from "../../core/store/store.ts";
import type { Config } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { onSignals } from "../signals.ts";
import { shellWord } from "../../core/shell_word.ts";
import { dollars, paint, stderr, stdout, warn } from "../terminal/output.ts";
import { progressLine } from "../terminal/progress.ts";
import { askOnTerminal, type Reply } from "../terminal/question.ts";
import { StatusBoard } from "../terminal/status_board.ts";
import type { RunFlags } from "./run_flags.ts";

interface Session {
  runId: string;
  /** What the journal held before is not shown again. */
  afterSeq: number;
  config: Config;
  flags: RunFlags;
}

/** Why this process leaves a run that has not ended. */
type Stop = { kind: "asking" } | { kind: "stopped"; cause: string } | {
  kind: "broken";
  error: unknown;
};

export function askMode(
  flag: RunFlags["on-ask"],
  saved: Settings["onAsk"] | undefined,
): Settings["onAsk"] {
  const hasTerminal = Deno.stdin.isTerminal() && stderr.isTerminal;
  if (flag === "prompt" && !hasTerminal) {
    throw new RaylineError({
      code: "bad_request",
      message: "--on-ask=prompt needs a terminal on stdin and stderr",
      hint: "Use --on-ask=pause, and answer with ray --resume ID --input TEXT",
    });
  }
  if (flag) return flag === "prompt" ? "wait" : flag;
  if (saved === undefined) return hasTerminal ? "wait" : "reject";
  return saved === "wait" && !hasTerminal ? "pause" : saved;
}

/** A runtime for this run alone, which no other process can take while this one lives. */
export function takeRun(
  { project, pool, store, config }: { project: Project; pool: Pool; store: Store; config: Config },
  runId: string,
): Runtime {
  const lock = tryLock(join(pool.poolDir, "locks", fileNameOf(runId)));
  if (!lock) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" is being executed by another ray process`,
      hint: "Wait for that one, or stop it first",
    });
  }
  const runtime = createRuntime({
    pool,
    store,
    onlyRunId: runId,
    tuning: config.max_prompts ? { maxPrompts: config.max_prompts } : {},
    guarded: () => ({
      workflows: [],
      secrets: [project.homeDir, ...storeFilesOf(daemonPool(project, config))],
    }),
    report: (error) => warn(explain(error)),
  });
  return {
    ...runtime,
    async [Symbol.asyncDispose]() {
      using _ = lock;
      await runtime[Symbol.asyncDispose]();
    },
  };
}

/** Resolves with the exit status. */
export async function drive(runtime: Runtime, session: Session): Promise<number> {
  const { store, clock } = runtime.engine;
  const { runId, flags } = session;
  const stopping = new AbortController();
  const stop = (why: Stop) => stopping.abort(why);
  using _ = onSignals(["SIGINT", "SIGTERM", "SIGHUP"], (cause) => stop({ kind: "stopped", cause }));
  const maxTimeMs = flags["max-time"];
  if (maxTimeMs) {
    clock.alarm(clock.nowMs() + maxTimeMs, () => stop({ kind: "stopped", cause: "--max-time" }));
  }
  runtime.failure.then((error) => stop({ kind: "broken", error }));

  await runtime.start();
  await show(runtime, session, stopping.signal, stop);
  await runtime.runner.stop();

  const why = stopping.signal.reason as Stop | undefined;
  if (why?.kind === "broken") throw why.error;
  const run = getRun(store, runId);
  if (run.status === "succeeded") return reportResult(store, runId);
  if (run.status === "running" && why?.kind === "asking" && openAsks(store, runId).length > 0) {
    return reportAsking(store, runId, flags);
  }
  const cause = run.error ?? `stopped by ${why?.kind === "stopped" ? why.cause : "a signal"}`;
  throw new Error(`${cause}\nContinue with: ${resumeCommand(runId, flags)}`);
}

async function show(
  runtime: Runtime,
  session: Session,
  signal: AbortSignal,
  stop: (why: Stop) => void,
) {
  const { engine } = runtime;
  const { store } = engine;
  const { runId, config } = session;
  const { onAsk } = loadSettings(store, runId);
  using board = new StatusBoard(
    engine.clock,
    config.name ?? "",
    () => getRun(store, runId).costUsd,
  );
  let leaving: Promise<void> | undefined;
  const pages = followJournal(engine, runId, session.afterSeq, signal);
  for await (const page of pages) {
    // The commit that wrote this page may have begun a step, which is started first.
    await setImmediate();
    board.hide();
    showPage(page, board, session, onAsk);
    if (signal.aborted) return;
    const isAsking = store.agents.anyWithStatus.get({ runId, status: "asking" });
    if (isAsking && page.at(-1)?.seq === store.journal.last.one({ runId }).seq) {
      const [ask] = openAsks(store, runId).filter((ask) =>
        (ask.expiresMs ?? Infinity) > engine.clock.nowMs()
      );
      if (ask && onAsk !== "wait" && !store.attempts.anyLive.get({ runId })) {
        stop({ kind: "asking" });
      }
      if (ask && onAsk === "wait" && !leaving) {
        const reply = await putQuestion(runtime, ask, signal);
        if (reply === "interrupted") stop({ kind: "stopped", cause: "SIGINT" });
        // The other agents' steps finish first, as they do under --on-ask=pause.
        if (reply === "later") {
          leaving = runtime.runner.quiesce().then(() => stop({ kind: "asking" }));
        }
      }
    }
    board.show();
  }
}

function showPage(
  page: Entry[],
  board: StatusBoard,
  { config, flags }: Session,
  onAsk: Settings["onAsk"],
): void {
  const detail = { quiet: flags.quiet ?? false, verbose: config.verbose ?? false };
  for (const entry of page) {
    const event = stateEventOf(entry);
    if (!event) continue;
    board.note(event, entry.atMs);
    // Under pause, stdout is for the result or the question alone.
    if (event.kind === "print_output") (onAsk === "pause" ? stderr : stdout).line(event.content);
    const line = progressLine(event, detail);
    if (line) stderr.raw(`${line}\n`);
  }
}

async function putQuestion(
  runtime: Runtime,
  ask: OpenAsk,
  signal: AbortSignal,
): Promise<Reply["kind"]> {
  const { engine } = runtime;
  const { runId, id } = ask;
  const isOpen = () =>
    engine.store.waits.openOn.get({ runId, event: id, nowMs: engine.clock.nowMs() });
  const closed = new AbortController();
  const stopListening = engine.topics.listen(`journal:${runId}`, () => isOpen() || closed.abort());
  const reply = await askOnTerminal(ask, AbortSignal.any([closed.signal, signal]));
  stopListening();
  if (reply.kind !== "answer") return reply.kind;
  if (ask.choices && !pickChoice(ask.choices, reply.text)) {
    warn("That is none of the choices");
    return await putQuestion(runtime, ask, signal);
  }
  await engine.insist((tx) => isOpen() && answerAsk(tx, runId, id, reply.text), signal);
  return reply.kind;
}

function reportResult(store: Store, runId: string): number {
  const { costUsd } = getRun(store, runId);
  stderr.raw(`${paint("green", "Completed")}${costUsd > 0 ? `, ${dollars(costUsd)}` : ""}\n`);
  const result = store.runValues.byName.get({ runId, name: "output" })?.value;
  if (result) stdout.line(String(result));
  return 0;
}

export function reportAsking(store: Store, runId: string, flags: RunFlags): number {
  const [ask, ...others] = openAsks(store, runId);
  const report = {
    status: "asking",
    run_id: runId,
    workflow: basename(loadSettings(store, runId).origin),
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

function resumeCommand(runId: string, { "state-dir": stateDir }: RunFlags): string {
  return `ray --resume ${runId}${
    stateDir === undefined ? "" : ` --state-dir ${shellWord(stateDir)}`
  }`;
}
