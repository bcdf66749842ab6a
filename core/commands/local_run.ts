// One state run, executed by the command line's own process with no daemon.
//
// The order is `lockLocalRun`, then `launchLocalRun` or `resumeLocalRun`, then `executeLocalRun`.
// Other processes may be executing other runs in the same store.

import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { Diff } from "../../protocol/replies/diffs.ts";
import { StateEvent, stateEventOf } from "../../protocol/state_events.ts";
import { type Actor, ownerOf } from "../base/actor.ts";
import { systemClock } from "../base/clock.ts";
import { RaylineError } from "../base/errors.ts";
import { systemRandom } from "../base/ids.ts";
import type { Pool } from "../base/pool.ts";
import { answerAsk, OpenAsk, openAsks } from "../engine/asks/asks.ts";
import { pickChoice } from "../engine/asks/choices.ts";
import type { ForkRequest } from "../engine/checkpoints.ts";
import { cancelRun } from "../engine/endings.ts";
import type { Engine } from "../engine/engine.ts";
import type { Reload } from "../engine/form.ts";
import { followJournal, nextSeq } from "../engine/journal.ts";
import { getRun } from "../engine/runs.ts";
import { continuedSession } from "../forms/state/continued_session.ts";
import { startNewConversations } from "../forms/state/interpreter/resume.ts";
import { ASK_ADVICE } from "../forms/state/interpreter/suspension.ts";
import { checkEntry, type Launch, launchRun, newRunId } from "../forms/state/launch.ts";
import { prepareFork } from "../forms/state/run_fork.ts";
import { findDeclaredAsk } from "../forms/state/scopes/declared_asks.ts";
import { loadScope } from "../forms/state/scopes/load.ts";
import { openLocator } from "../forms/state/scopes/locator.ts";
import { ENTRY_NAMES, type Scope, withoutExtension } from "../forms/state/scopes/scope.ts";
import { saveSettings, type Settings } from "../forms/state/settings.ts";
import { checkForkWorkspace, prepareWorkspace } from "../forms/state/workspace.ts";
import { expireDebugOutput } from "../maintenance/expiry.ts";
import { createRuntime, fileNameOf, type Runtime, type RuntimeOptions } from "../runtime.ts";
import type { Entry } from "../store/journal.ts";
import { tryLock } from "../store/lock.ts";
import { openStore } from "../store/store.ts";
import { readDiff } from "../views/diffs.ts";
import { type RunSummary, summarize } from "../views/local_runs.ts";
import { type ForkOptions, startFork } from "./fork.ts";
import { reopenAsAsked, type Retry } from "./retry.ts";

export { importConversationsOf } from "../forms/state/import_conversations.ts";

export type { OpenAsk, StateEvent };

export interface LocalOptions extends Pick<RuntimeOptions, "pool" | "report" | "engineConfig"> {
  /** Paths that a sandboxed step must not read. */
  secrets: string[];
}

/** Disposing of it kills the steps in flight and unlocks the run. */
export interface LocalRun extends AsyncDisposable {
  runId: string;
  /** The user who runs `ray`. */
  by: Actor;
  runtime: Runtime;
  /** Aborts with the error after which this process must stop. */
  failed: AbortSignal;
}

export interface LocalResume extends Pick<Retry, "isFresh" | "isForced" | "bypass"> {
  /** These replace the run's own. */
  settings: Settings;
  /** 0 is unlimited, and unset keeps the run's own. */
  budgetUsd?: number;
  /** For the oldest open ask. */
  answer?: string;
}

export interface Resumed extends Pick<Reload, "changed" | "warnings"> {
  /** The journal's last row from before this resume. */
  afterSeq: number;
  /** Whether the run cannot go on until a later resume answers an ask. */
  needsAnswer: boolean;
}

export interface RunUpdate {
  events: { event: StateEvent; atMs: number }[];
  /** The oldest open ask. It is set only once every event before it has been given. */
  ask?: OpenAsk;
  /** Whether there is an ask, and no step is queued or running. */
  isOnlyAsking?: boolean;
}

/** Loads the workflow that `locator` names, and refuses one that could not start or finish. */
export async function loadWorkflow(
  pool: Pool,
  locator: string,
  onAsk: Settings["onAsk"],
  input: string | undefined,
): Promise<{ scope: Scope; state: string }> {
  const open = (location: string) => loadScope(location, pool);
  const { scope, state } = await openLocator(locator, { cwd: Deno.cwd() }, open, pool);
  checkEntry(scope, state);
  const { mode, label, description } = scope.manifest.input;
  if (mode === "required" && !input && ENTRY_NAMES.includes(withoutExtension(state))) {
    throw new RaylineError({
      code: "bad_request",
      message: `This workflow requires input${label && ` (${label})`}`,
      hint: `Give it with --input${description && `. ${description}`}`,
    });
  }
  const declared = onAsk === "reject" ? await findDeclaredAsk(scope, pool) : undefined;
  if (declared === undefined) return { scope, state };
  const message = `This workflow asks for a person (${declared}), and nobody can answer`;
  throw new RaylineError({ code: "bad_request", message, hint: ASK_ADVICE });
}

/** Locks a run for this process. With no `id`, that is a new run, which is yet to be launched. */
export async function lockLocalRun(options: LocalOptions, id?: string): Promise<LocalRun> {
  const { pool, secrets } = options;
  await using held = new AsyncDisposableStack();
  const store = held.use(openStore(pool.storeFile));
  const runId = id ?? newRunId({ store, nowMs: systemClock.nowMs(), random: systemRandom });
  if (!held.use(tryLock(lockFileOf(pool, runId)))) {
    const message = `Run "${runId}" is being executed by another ray process`;
    throw new RaylineError({
      code: "conflict",
      message,
      hint: "Wait for that one, or stop it first",
    });
  }
  const guarded = () => ({ workflows: [], secrets: [pool.poolDir, ...secrets] });
  const runtime = held.use(createRuntime({ ...options, store, onlyRunId: runId, guarded }));
  const failure = new AbortController();
  runtime.failure.then((error) => failure.abort(error));
  const kept = held.move();
  return {
    runId,
    by: ownerOf(runtime.env),
    runtime,
    failed: failure.signal,
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}

/** A completed run with the same id is replaced. */
export async function launchLocalRun(
  { runId, by, runtime }: LocalRun,
  { worktree, continueSession, ...launch }:
    & Omit<Launch, "runId" | "workflowId">
    & { worktree?: boolean; continueSession?: boolean },
): Promise<void> {
  const { location, manifest } = launch.scope;
  const budgetUsd = launch.budgetUsd ?? (manifest.defaultBudgetUsd || undefined);
  const { engine, pool, env } = runtime;
  await expireDebugOutput(pool, engine.store, engine.clock.nowMs());
  await closeDueWorktrees(runtime, runId);
  // No other process can change this run, since we hold its lock.
  const earlier = engine.store.runs.byId.get({ id: runId });
  if (earlier && earlier.status !== "succeeded") {
    const message = `Run "${runId}" already exists and has not completed`;
    const hint = `Continue it with ray --resume ${runId}, or choose another --workflow-id`;
    throw new RaylineError({ code: "conflict", message, hint });
  }
  if (continueSession) launch.history = await continuedSession(launch, runtime.supervisor);
  const { launchDir } = launch.settings;
  const workspace = await prepareWorkspace(pool, env, { manifest, launchDir, worktree, runId });
  const settings = { ...launch.settings, workspace };
  await engine.command((tx) => {
    tx.store.runs.delete.run({ id: runId });
    tx.store.checkpoints.discardFork.run({ forkId: runId });
    launchRun(tx, { ...launch, settings, runId, workflowId: basename(location), budgetUsd });
  }, by);
}

/** With no daemon, each new run sees to the worktrees that have expired, or that a crash left. */
async function closeDueWorktrees({ pool, worktrees }: Runtime, lockedId: string): Promise<void> {
  for (const runId of worktrees.dueRunIds()) {
    using lock = tryLock(lockFileOf(pool, runId));
    if (lock || runId === lockedId) await worktrees.close(runId);
  }
}

function lockFileOf({ poolDir }: Pool, runId: string): string {
  return join(poolDir, "locks", fileNameOf(runId));
}

/** Starts the locked run as a fork of `originalId`. Gives the step, and what the person should know. */
export async function forkLocalRun(
  { runId, by, runtime: { engine, pool, env } }: LocalRun,
  originalId: string,
  settings: Settings,
  request: ForkRequest & ForkOptions,
): Promise<{ stepKey: string; notes: string[] }> {
  const { store } = engine;
  if (store.runs.byId.get({ id: runId })) {
    const message = `Run "${runId}" already exists`;
    throw new RaylineError({ code: "conflict", message, hint: "Choose another --workflow-id" });
  }
  const original = getRun(store, originalId);
  if (settings.workspace) await checkForkWorkspace(env, settings.workspace, runId);
  const prepared = await prepareFork(store, original, request, { runId, settings }, pool);
  await engine.command(() => store.checkpoints.discardFork.run({ forkId: runId }));
  await startFork(engine, original, prepared, { ...request, by });
  return prepared;
}

export async function resumeLocalRun(
  { runId, by, runtime: { engine, worker } }: LocalRun,
  { settings, budgetUsd, answer, isFresh, isForced, bypass }: LocalResume,
): Promise<Resumed> {
  const { store, clock } = engine;
  if (getRun(store, runId).status === "succeeded") {
    throw new RaylineError({
      code: "conflict",
      message: `workflow "${runId}" has already completed`,
    });
  }
  const afterSeq = nextSeq(store, runId) - 1;
  const applyChanges = () => {
    saveSettings(store, runId, settings);
    if (budgetUsd !== undefined) {
      store.runs.setMaxCost.run({ id: runId, maxCostUsd: budgetUsd || undefined });
    }
  };
  const [ask] = openAsks(store, runId);
  if (ask && !bypass) {
    const needsAnswer = await engine.command((tx) => {
      applyChanges();
      if (answer !== undefined) answerAsk(tx, runId, ask.id, { response: answer });
      const canGoOn = settings.onAsk === "wait" ||
        (answer === undefined
          ? isExpired(ask, clock.nowMs())
          : openAsks(store, runId).length === 0);
      if (canGoOn) reopenAsAsked(tx, runId, { isFresh }, "hold");
      // The resume that does reopen the run need not repeat --fresh.
      else if (isFresh) startNewConversations(store, runId);
      return !canGoOn;
    }, by);
    return { afterSeq, needsAnswer, changed: [], warnings: [] };
  }
  if (answer !== undefined) {
    const message = `Run "${runId}" is not asking anything, so --input has nothing to answer`;
    throw new RaylineError({ code: "bad_request", message, hint: "Resume it without --input" });
  }
  const run = getRun(store, runId);
  const form = engine.forms[run.form];
  const { save, changed, warnings } = await form.reload(store, run, bypass);
  // A run that ray left running is stopped first, with no clean-up. Otherwise its steps would be
  // queued again, or an unknown outcome would end it and clean up, before the person had a say.
  if (!run.ending && (bypass || (isForced && form.hasCleanup(store, run)))) {
    await engine.command((tx) => cancelRun(tx, runId, true, by.name));
  }
  // A forced resume repeats a step, so any process left over from a crash must be gone first.
  await worker.recover();
  await engine.command((tx) => {
    applyChanges();
    save(tx);
    // Recovery may have ended a clean-up, and then its run is over.
    if (run.ending && !getRun(store, runId).ending) return;
    reopenAsAsked(tx, runId, { isForced, isFresh, bypass }, "hold");
  }, by);
  return { afterSeq, needsAnswer: false, changed, warnings };
}

/**
 * Runs the steps until the run ends or `signal` aborts, and yields each event after `afterSeq` once.
 * The run does not wait for the caller: events that are not yet read stay in the journal.
 */
export async function* executeLocalRun(
  { runId, runtime, failed }: LocalRun,
  afterSeq: number,
  signal: AbortSignal,
): AsyncGenerator<RunUpdate> {
  const { engine } = runtime;
  const { store, clock } = engine;
  const stopped = AbortSignal.any([signal, failed]);
  await runtime.start();
  // A commit may have queued a step. Starting it comes before reading and printing its events.
  for await (const page of followJournal(engine, runId, afterSeq, stopped, setImmediate)) {
    if (stopped.aborted) break;
    afterSeq += page.length;
    const isAsking = store.agents.anyWithStatus.get({ runId, status: "asking" }) &&
      nextSeq(store, runId) === afterSeq + 1;
    const ask = (isAsking ? openAsks(store, runId) : []).find((ask) =>
      !isExpired(ask, clock.nowMs())
    );
    const isOnlyAsking = ask && !store.attempts.anyActive.get({ runId });
    yield { events: eventsOf(page), ask, isOnlyAsking };
  }
  await runtime.worker.stop();
  await runtime.worktrees.close(runId);
  failed.throwIfAborted();
  for await (const page of followJournal(engine, runId, afterSeq, AbortSignal.abort())) {
    yield { events: eventsOf(page) };
  }
}

/** Resolves with false, and does nothing, if the run has no clean-up. */
export async function cancelIfCleansUp(
  { runId, by, runtime: { engine } }: LocalRun,
  isForced: boolean,
): Promise<boolean> {
  const run = getRun(engine.store, runId);
  if (!engine.forms[run.form].hasCleanup(engine.store, run)) return false;
  await engine.command((tx) => cancelRun(tx, runId, isForced, by.name));
  return true;
}

/** Starts no more steps, and resolves once those in flight have finished. */
export function drainLocalRun({ runtime }: LocalRun): Promise<void> {
  return runtime.worker.drain();
}

export function summarizeLocalRun({ runId, runtime: { engine } }: LocalRun): Promise<RunSummary> {
  return Promise.try(() => summarize(engine.store, getRun(engine.store, runId)));
}

export function diffOfLocalRun({ runId, runtime }: LocalRun, at: string): Promise<Diff> {
  return readDiff({ store: runtime.engine.store, pool: runtime.pool }, runId, { at });
}

export function costOfLocalRun({ runId, runtime: { engine } }: LocalRun): Promise<number> {
  return Promise.try(() => getRun(engine.store, runId).costUsd);
}

/** Resolves once the ask is answered or has timed out, or `signal` aborts. */
export async function untilAskCloses(
  { runId, runtime: { engine }, failed }: LocalRun,
  askId: string,
  signal: AbortSignal,
): Promise<void> {
  const stopped = AbortSignal.any([signal, failed]);
  while (!stopped.aborted && isOpen(engine, runId, askId)) {
    await engine.topics.next(`journal:${runId}`, stopped);
  }
}

/**
 * Resolves with false if the ask has choices and `text` names none. It does nothing if the ask has
 * just closed, and retries a busy store so that what was typed is not lost.
 */
export async function answerLocalAsk(
  { runId, by, runtime: { engine } }: LocalRun,
  { id, choices }: OpenAsk,
  text: string,
  signal: AbortSignal,
): Promise<boolean> {
  if (choices && !pickChoice(choices, text)) return false;
  await engine.commandWithRetry(
    (tx) => isOpen(engine, runId, id) && answerAsk(tx, runId, id, { response: text }),
    signal,
    by,
  );
  return true;
}

function isOpen({ store, clock }: Engine, runId: string, askId: string): boolean {
  return store.waits.openAsk.get({ runId, askId, nowMs: clock.nowMs() }) !== undefined;
}

function isExpired({ expiresMs = Infinity }: OpenAsk, nowMs: number): boolean {
  return expiresMs <= nowMs;
}

function eventsOf(page: Entry[]): RunUpdate["events"] {
  return page.flatMap((entry) => {
    const event = stateEventOf(entry);
    return event ? [{ event, atMs: entry.atMs }] : [];
  });
}
