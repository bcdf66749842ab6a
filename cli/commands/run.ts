// `ray WORKFLOW`, `--resume` and `--fork`: turn the flags and the config into a run's settings.

import { basename } from "node:path";
import { coversWorkflow } from "../../core/base/shared_limits.ts";
import { systemClock } from "../../core/base/clock.ts";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { type Pool, storeFilesOf } from "../../core/base/pool.ts";
import { DEFAULT_PROJECT } from "../../core/base/projects.ts";
import {
  cancelIfCleansUp,
  costOfLocalRun,
  drainLocalRun,
  executeLocalRun,
  forkLocalRun,
  launchLocalRun,
  loadWorkflow,
  type LocalRun,
  lockLocalRun,
  resumeLocalRun,
  summarizeLocalRun,
} from "../../core/commands/local_run.ts";
import { upgradePool } from "../../core/commands/upgrade.ts";
import { findRunSummary, hasRun, type RunSummary } from "../../core/views/local_runs.ts";
import { bypassOf } from "../../protocol/requests/runs.ts";
import { usageError } from "../flags.ts";
import { type Config, loadConfig, loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import { daemonStores } from "../project/database.ts";
import { prepareHome, type Project } from "../project/project.ts";
import { runDefaults, sandboxOf } from "../project/run_defaults.ts";
import { onSignals } from "../signals.ts";
import { dollars, paint, sanitize, stderr, stdout, warn } from "../terminal/output.ts";
import { progressLine, workspaceLine } from "../terminal/progress.ts";
import { StatusBoard } from "../terminal/status_board.ts";
import { printsJson, report } from "../terminal/report.ts";
import { answerOf, type AskMode, askMode, promptForAnswer, reportAsking } from "./asks.ts";
import { bypassFields, resumeCommand, type RunFlags, withFlags } from "./run_flags.ts";

type Settings = RunSummary["settings"];

export async function run(
  project: Project,
  pool: Pool,
  locator: string,
  flags: RunFlags,
): Promise<number> {
  if (flags.choice !== undefined) throw usageError("--choice applies to --resume", "Leave it out");
  const config = withFlags(loadConfig(project, warn), flags);
  const onAsk = askMode(flags["on-ask"], undefined);
  const source = { ...pool, limits: config.limit ?? [] };
  const { scope, state } = await loadWorkflow(source, locator, onAsk, flags.input);
  const sandbox = await sandboxOf(project, config);
  scope.warnings.forEach(warn);
  const named = Object.values(scope.states).map(({ limit }) => limit);
  const unkept = source.limits.filter((limit) =>
    coversWorkflow(limit, basename(scope.location)) || named.includes(limit.name)
  ).map(({ name }) => `[limit.${name}]`);
  if (unkept.length > 0) {
    warn(`Only a daemon keeps ${unkept.join(", ")}. This run is not held or counted`);
  }

  if (flags["state-dir"] === undefined) prepareHome(project);
  // Locking the run opens the store again, and then mends or reports what is wrong with it.
  await upgradePool(pool, (error) => warn(explain(error))).catch(() => {});
  await using local = await lockRun(project, pool, config, flags["workflow-id"]);
  await launchLocalRun(local, {
    scope,
    state,
    input: flags.input,
    lineage: { project: DEFAULT_PROJECT, title: flags.title },
    budgetUsd: config.budget,
    continueSession: flags["continue-session"],
    worktree: flags.worktree,
    settings: { ...runDefaults(config, pool, local.runId), launchDir: Deno.cwd(), onAsk, sandbox },
  });
  stderr.raw(`Run ${paint("bold", local.runId)}\n`);
  return await runInForeground(local, { afterSeq: -1, onAsk, config, flags });
}

export async function resume(
  project: Project,
  pool: Pool,
  runId: string,
  flags: RunFlags,
): Promise<number> {
  const config = withFlags(loadConfig(project, warn), flags);
  if (!await hasRun(pool, runId)) throw await unknownRun(project, runId);
  await using local = await lockRun(project, pool, config, runId);
  const { settings: saved, asks: [ask] } = await summarizeLocalRun(local);
  const settings = await settingsOver(saved, { project, pool, config, flags }, runId);
  const isBypass = flags.goto !== undefined || flags["output-json"] !== undefined;
  const bypass = bypassOf(bypassFields(flags, isBypass ? flags.input : undefined));
  const { afterSeq, needsAnswer, changed, warnings } = await resumeLocalRun(local, {
    settings,
    budgetUsd: flags.budget,
    answer: bypass ? undefined : answerOf(ask, flags),
    bypass,
    isFresh: flags.fresh,
    isForced: flags.force,
  });
  if (needsAnswer) return await reportAsking(local, await summarizeLocalRun(local), flags);
  warnings.forEach(warn);
  if (changed.length > 0) {
    stderr.line(`Changed since the last run: ${sanitize(changed.join(", "))}`);
  }
  stderr.raw(`Resuming ${paint("bold", runId)}\n`);
  return await runInForeground(local, { afterSeq, onAsk: settings.onAsk, config, flags });
}

export async function fork(
  project: Project,
  pool: Pool,
  originalId: string,
  flags: RunFlags,
): Promise<number> {
  const stray = (["choice", "continue-session", "worktree"] as const).find((name) => flags[name]);
  if (stray) throw usageError(`--${stray} does not apply to --fork`, "Leave it out");
  const config = withFlags(loadConfig(project, warn), flags);
  const original = await findRunSummary(pool, originalId);
  if (!original) throw await unknownRun(project, originalId);
  await using local = await lockRun(project, pool, config, flags["workflow-id"]);
  const { runId } = local;
  const settings = await settingsOver(original.settings, { project, pool, config, flags }, runId);
  const { stepKey, notes } = await forkLocalRun(local, originalId, settings, {
    at: flags.at ?? "",
    input: flags.input,
    title: flags.title,
    isFresh: flags.fresh,
    isForced: flags.force,
    limits: { maxCostUsd: flags.budget },
  });
  notes.forEach(warn);
  stderr.raw(`Run ${paint("bold", runId)}, forked from ${originalId} at ${sanitize(stepKey)}\n`);
  return await runInForeground(local, { afterSeq: -1, onAsk: settings.onAsk, config, flags });
}

/** The settings with which a run goes on from those that were saved. */
async function settingsOver(
  saved: Settings,
  { project, pool, config, flags }: {
    project: Project;
    pool: Pool;
    config: Config;
    flags: RunFlags;
  },
  runId: string,
): Promise<Settings> {
  const defaults = runDefaults(config, pool, runId);
  // A run that began in a sandbox stays in one, unless the flag says otherwise.
  const isSandboxed = flags.sandbox ?? (saved.sandbox !== undefined || config.sandbox);
  // A flag wins over the saved setting, and the saved setting over the config.
  return {
    ...saved,
    sandbox: await sandboxOf(project, { ...config, sandbox: isSandboxed }),
    debugDir: defaults.debugDir,
    waitForUsageLimit: defaults.waitForUsageLimit,
    timeoutSeconds: flags.timeout ?? saved.timeoutSeconds,
    model: flags.model || saved.model || defaults.model,
    effort: flags.effort ?? saved.effort ?? defaults.effort,
    skipPermissions: flags["dangerously-skip-permissions"] ?? saved.skipPermissions,
    onAsk: askMode(flags["on-ask"], saved.onAsk),
  };
}

function lockRun(project: Project, pool: Pool, config: Config, runId?: string): Promise<LocalRun> {
  return lockLocalRun({
    pool,
    engineConfig: config.max_prompts ? { maxPrompts: config.max_prompts } : {},
    secrets: [project.homeDir, ...storeFilesOf(daemonPool(project, config))],
    report: (error) => warn(explain(error)),
  }, runId);
}

async function unknownRun(project: Project, runId: string): Promise<RaylineError> {
  const isDaemons = await Promise
    .try(() => hasRun(daemonStores(project, loadConfigOrEmpty(project)), runId)).catch(() => false);
  return new RaylineError({
    code: "not_found",
    message: `workflow "${runId}" ${isDaemons ? "belongs to the daemon" : "not found"}`,
    hint: isDaemons
      ? "Answer, retry or fork it through the daemon: see ray runs --help"
      : "See the runs that can be resumed with ray --recover",
  });
}

// Executes one run in this process, and shows it, until it ends, needs an answer or is stopped.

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
async function runInForeground(
  local: LocalRun,
  { afterSeq, onAsk, config, flags }: Options,
): Promise<number> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const stop = (reason: string) => stopping.abort(reason);
  let draining: Promise<void> | undefined;
  const cancel = cancellerOf(local, () => stop("SIGINT"));
  // A worker that has been drained starts nothing more, a clean-up included.
  const interrupt = () => draining ? stop("SIGINT") : cancel();
  using _ = onSignals(
    ["SIGINT", "SIGTERM", "SIGHUP"],
    (name) => name === "SIGINT" ? interrupt() : stop(name),
  );
  const maxTimeMs = flags["max-time"];
  if (maxTimeMs) systemClock.alarm(systemClock.nowMs() + maxTimeMs, () => stop("--max-time"));

  using board = new StatusBoard(systemClock, config.name ?? "", () => costOfLocalRun(local));
  const detail = { quiet: flags.quiet ?? false, verbose: config.verbose ?? false };
  // Under --on-ask=pause, stdout is for the result or the question alone.
  const prints = onAsk === "pause" || printsJson() ? stderr : stdout;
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
      const reply = await promptForAnswer(local, ask, flags, signal);
      if (reply === "interrupted") await interrupt();
      // The other agents' steps finish first, as they do under --on-ask=pause.
      if (reply === "later") draining = drainLocalRun(local).then(() => stop(ASKING));
    }
    board.show();
  }
  board.hide();

  const run = await summarizeLocalRun(local);
  for (const workspace of run.workspaces) stderr.line(workspaceLine(workspace));
  if (run.cleanupStatus === "failed") warn(`The clean-up failed: ${run.cleanupError}`);
  if (run.cleanupStatus === "stopped" || run.cleanupStatus === "skipped") {
    warn(`The clean-up was ${run.cleanupStatus}`);
  }
  const outcome = { run_id: run.id, status: run.status, cost_usd: run.costUsd };
  if (run.status === "succeeded") {
    const cost = run.costUsd > 0 ? `, ${dollars(run.costUsd)}` : "";
    stderr.raw(`${paint("green", "Completed")}${cost}\n`);
    report({ ...outcome, result: run.result }, () => run.result || undefined);
    return 0;
  }
  if (run.status === "running" && signal.reason === ASKING && run.asks.length > 0) {
    return await reportAsking(local, run, flags);
  }
  const stoppedBy = signal.aborted && signal.reason !== ASKING ? signal.reason : "a signal";
  const cause = run.error ?? `stopped by ${stoppedBy}`;
  const more = run.hasCleanedUp ? " --goto STATE, or --force, since it has cleaned up" : "";
  const resume = resumeCommand(run.id, flags);
  stderr.line(`Error: ${cause}\nContinue with: ${resume}${more}`);
  report({ ...outcome, error: cause, resume }, () => undefined);
  return 1;
}

/** A wrapper such as npx passes on the signal that the terminal has already sent. */
const SAME_INTERRUPT_MS = 500;

/** What Ctrl-C does: it cancels a run that has a clean-up, and stops that the second time. */
function cancellerOf(local: LocalRun, leaveResumable: () => void): () => Promise<void> {
  let firstMs: number | undefined;
  return async () => {
    const nowMs = systemClock.nowMs();
    const isForced = firstMs !== undefined;
    if (nowMs - (firstMs ?? -Infinity) < SAME_INTERRUPT_MS) return;
    firstMs ??= nowMs;
    // A store that cannot be written must not keep the person from leaving.
    if (!await cancelIfCleansUp(local, isForced).catch(() => false)) leaveResumable();
    else if (!isForced) stderr.line("Cleaning up. Press Ctrl-C again to stop that");
  };
}
