import { basename } from "node:path";
import { systemClock } from "../../core/base/clock.ts";
import { RaylineError } from "../../core/base/errors.ts";
import type { Pool } from "../../core/base/pool.ts";
import { systemRandom } from "../../core/base/ids.ts";
import { expireDebugOutput } from "../../core/maintenance/expiry.ts";
import { ASK_ADVICE } from "../../core/forms/state/interpreter/ask.ts";
import { checkEntry, launchRun, newRunId } from "../../core/forms/state/launch.ts";
import { findDeclaredAsk } from "../../core/forms/state/scopes/declared_asks.ts";
import { loadScope } from "../../core/forms/state/scopes/load.ts";
import { openLocator } from "../../core/forms/state/scopes/locator.ts";
import type { Scope } from "../../core/forms/state/scopes/scope.ts";
import { openStore } from "../../core/store/store.ts";
import { loadConfig } from "../project/config.ts";
import { prepareHome, type Project } from "../project/project.ts";
import { runDefaults } from "../project/run_defaults.ts";
import { sandboxOf } from "../project/sandbox.ts";
import { paint, stderr, warn } from "../terminal/output.ts";
import { drive } from "./drive.ts";
import { askMode } from "./run_asks.ts";
import { type RunFlags, withFlags } from "./run_flags.ts";
import { takeRun } from "./take_run.ts";

export async function run(
  project: Project,
  pool: Pool,
  locator: string,
  flags: RunFlags,
): Promise<number> {
  const config = withFlags(loadConfig(project, warn), flags);
  const onAsk = askMode(flags["on-ask"], undefined);
  const open = (location: string) => loadScope(location, pool);
  const { scope, state } = await openLocator(locator, { cwd: Deno.cwd() }, open, pool);
  checkEntry(scope, state);
  if (onAsk === "reject") await refuseDeclaredAsk(scope, pool);
  const sandbox = await sandboxOf(project, config);
  scope.warnings.forEach(warn);

  if (flags["state-dir"] === undefined) prepareHome(project);
  using store = openStore(pool.storeFile);
  const runId = flags["workflow-id"] ??
    newRunId({ store, nowMs: systemClock.nowMs(), random: systemRandom });
  await expireDebugOutput(pool, store, systemClock.nowMs());
  await using runtime = takeRun({ project, pool, store, config }, runId);
  await runtime.engine.command((tx) => {
    const earlier = tx.store.runs.byId.get({ id: runId });
    if (earlier && earlier.status !== "succeeded") throw idInUse(runId);
    tx.store.runs.delete.run({ id: runId });
    launchRun(tx, {
      runId,
      workflowId: basename(scope.location),
      scope,
      state,
      input: flags.input,
      budgetUsd: config.budget ?? (scope.manifest.defaultBudgetUsd || undefined),
      continueSession: flags["continue-session"],
      settings: { ...runDefaults(config, pool, runId), launchDir: Deno.cwd(), onAsk, sandbox },
    });
  });
  stderr.raw(`Run ${paint("bold", runId)}\n`);
  return await drive(runtime, { runId, afterSeq: -1, config, flags });
}

async function refuseDeclaredAsk(scope: Scope, pool: Pool): Promise<void> {
  const declared = await findDeclaredAsk(scope, pool);
  if (declared === undefined) return;
  throw new RaylineError({
    code: "bad_request",
    message: `This workflow asks for a person (${declared}), and nobody can answer`,
    hint: ASK_ADVICE,
  });
}

function idInUse(runId: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Run "${runId}" already exists and has not completed`,
    hint: `Continue it with ray --resume ${runId}, or choose another --workflow-id`,
  });
}
