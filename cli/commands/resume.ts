import type { Tx } from "../../core/engine/engine.ts";
import { reopenRun } from "../../core/engine/runs.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import type { Pool } from "../../core/base/pool.ts";
import { answerAsk, openAsks } from "../../core/engine/asks/asks.ts";
import { leaveConversations } from "../../core/forms/state/conversations/fresh.ts";
import { reloadScopes, resumeRun } from "../../core/forms/state/resume.ts";
import { loadSettings, saveSettings, type Settings } from "../../core/forms/state/settings.ts";
import { openStore } from "../../core/store/store.ts";
import { loadConfig, quietConfig } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { runDefaults } from "../project/run_defaults.ts";
import { sandboxOf } from "../project/sandbox.ts";
import { paint, plain, stderr, warn } from "../terminal/output.ts";
import { drive } from "./drive.ts";
import { inspect } from "./list.ts";
import { askMode, reportAsking } from "./run_asks.ts";
import { type RunFlags, withFlags } from "./run_flags.ts";
import { takeRun } from "./take_run.ts";

export async function resume(
  project: Project,
  pool: Pool,
  runId: string,
  flags: RunFlags,
): Promise<number> {
  const config = withFlags(loadConfig(project, warn), flags);
  if (!statIfThere(pool.storeFile)) throw unknownRun(project, runId);
  using store = openStore(pool.storeFile);
  if (!store.runs.byId.get({ id: runId })) throw unknownRun(project, runId);
  await using runtime = takeRun({ project, pool, store, config }, runId);
  const { engine } = runtime;
  const afterSeq = store.journal.last.one({ runId }).seq;
  // A run that began confined stays so, unless the flag says otherwise.
  const isConfined = flags.sandbox ??
    (loadSettings(store, runId).sandbox !== undefined || config.sandbox);
  const sandbox = await sandboxOf(project, { ...config, sandbox: isConfined });
  const adjust = (tx: Tx) => {
    adjustSettings(tx, runId, { ...runDefaults(config, pool, runId), sandbox }, flags);
    if (flags.fresh) leaveConversations(tx.store, runId);
  };
  const [ask] = openAsks(store, runId);
  const isDue = ask?.expiresMs !== undefined && ask.expiresMs <= engine.clock.nowMs();
  const mayPrompt = askMode(flags["on-ask"], loadSettings(store, runId).onAsk) === "wait";
  if (store.runs.byId.one({ id: runId }).status === "succeeded") throw alreadyCompleted(runId);

  if (flags.input !== undefined) {
    if (!ask) throw nothingAsked(runId);
    const answer = flags.input;
    await engine.command((tx) => {
      adjust(tx);
      answerAsk(tx, runId, ask.id, answer);
      if (mayPrompt || openAsks(store, runId).length === 0) reopenRun(tx, runId);
    });
    if (!mayPrompt && openAsks(store, runId).length > 0) return reportAsking(store, runId, flags);
  } else if (ask) {
    await engine.command(adjust);
    if (!mayPrompt && !isDue) return reportAsking(store, runId, flags);
    await engine.command((tx) => reopenRun(tx, runId));
  } else {
    const pins = await reloadScopes(store, runId, pool);
    // What a killed process left must be known to be over before --force can repeat it.
    await runtime.runner.recover();
    await engine.command((tx) => {
      adjust(tx);
      resumeRun(tx, runId, pins, flags.force);
    });
    pins.warnings.forEach(warn);
    if (pins.changed.length > 0) {
      stderr.line(`Changed since the last run: ${plain(pins.changed.join(", "))}`);
    }
  }
  stderr.raw(`Resuming ${paint("bold", runId)}\n`);
  return await drive(runtime, { runId, afterSeq, config, flags });
}

/** A flag wins over what the launch saved, and that over the config. */
function adjustSettings(
  { store }: Tx,
  runId: string,
  current: ReturnType<typeof runDefaults> & Pick<Settings, "sandbox">,
  flags: RunFlags,
): void {
  const saved = loadSettings(store, runId);
  saveSettings(store, runId, {
    ...saved,
    sandbox: current.sandbox,
    debugDir: current.debugDir,
    waitForUsageLimit: current.waitForUsageLimit,
    timeoutSeconds: flags.timeout ?? saved.timeoutSeconds,
    model: flags.model || saved.model || current.model,
    effort: flags.effort ?? saved.effort ?? current.effort,
    skipPermissions: flags["dangerously-skip-permissions"] ?? saved.skipPermissions,
    onAsk: askMode(flags["on-ask"], saved.onAsk),
  });
  if (flags.budget !== undefined) {
    store.runs.setMaxCost.run({ id: runId, maxCostUsd: flags.budget || undefined });
  }
}

export function scopesOfRun(pool: Pool, runId: string): string[] {
  return inspect(
    pool,
    (store) =>
      store.pins.ofRun.all({ runId }).map(({ location }) => store.paths.toAbsolute(location)),
  ) ?? [];
}

function unknownRun(project: Project, runId: string): RaylineError {
  const isDaemons = inspect(
    daemonPool(project, quietConfig(project)),
    (store) => store.runs.byId.get({ id: runId }),
  );
  return new RaylineError({
    code: "not_found",
    message: `workflow "${runId}" ${isDaemons ? "belongs to the daemon" : "not found"}`,
    hint: isDaemons
      ? "Answer or retry it through the daemon: see ray runs --help"
      : "See the runs that can be resumed with ray --recover",
  });
}

function alreadyCompleted(runId: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `workflow "${runId}" has already completed`,
  });
}

function nothingAsked(runId: string): RaylineError {
  return new RaylineError({
    code: "bad_request",
    message: `Run "${runId}" is not asking anything, so --input has nothing to answer`,
    hint: "Resume it without --input",
  });
}
