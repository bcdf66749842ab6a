import type { SharedLimit } from "../../base/shared_limits.ts";
import { basename, dirname, join } from "node:path";
import { systemClock } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { removeIfThere } from "../../base/files.ts";
import type { Pool } from "../../base/pool.ts";
import { loadAgent, MAIN_AGENT } from "../../forms/state/agent.ts";
import { loadWholeScope } from "../../forms/state/analysis/whole_scope.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import {
  README_FILE,
  runsOn,
  type Scope,
  stateNames,
  stemOf,
} from "../../forms/state/scopes/scope.ts";
import { loadSettings } from "../../forms/state/settings.ts";
import { workspaceVariables } from "../../forms/state/workspace.ts";
import { openStore } from "../../store/store.ts";
import { createSupervisor } from "../../worker/processes/supervisor.ts";
import type { Suite } from "./discovery.ts";
import { runSnippet } from "./snippets.ts";
import type { SourceText, TestCase } from "./test_case.ts";
import { TestDriver } from "./test_driver.ts";
import { readTest } from "./test_file.ts";
import { createTestProject, RUN_ID, type RunDefaults, type TestProject } from "./test_project.ts";
import { repositorySnippet } from "./test_workspace.ts";
import { type Visit, VisitLog } from "./visit_log.ts";

export interface SuiteOptions {
  /** Where each test gets a folder of its own. */
  scratchDir: string;
  settingsFor(pool: Pool, runId: string): RunDefaults;
  /** Only their names are checked: a test runs alone, and waits for none. */
  limits: SharedLimit[];
  keepsFailed: boolean;
  signal: AbortSignal;
  onTest(report: TestReport): void;
  warn(message: string): void;
}

export interface TestReport {
  file: string;
  name: string;
  durationMs: number;
  /** The first mismatch, or why the test could not run. */
  failure?: string;
  /** The states that the main agent went through. */
  states?: string;
  keptDir?: string;
}

export interface SuiteReport {
  location: string;
  tests: TestReport[];
  unreached: string[];
}

/** Runs one workflow's tests, one at a time. */
export async function runSuite(suite: Suite, options: SuiteOptions): Promise<SuiteReport> {
  const { location } = suite;
  const source = {
    registryDir: join(dirname(options.scratchDir), "registry"),
    limits: options.limits,
  };
  const loading = loadWholeScope(location, source);
  const scope = await loading.catch(() => undefined);
  scope?.warnings.forEach(options.warn);
  const tests: TestReport[] = [];
  const visits: Visit[] = [];
  for (const file of suite.files) {
    const { report, visitLog } = await tryTest(file, loading, source, options);
    if (options.signal.aborted) break;
    options.onTest(report);
    tests.push(report);
    visits.push(...visitLog?.visits ?? []);
  }
  return { location, tests, unreached: scope && suite.isWhole ? unreached(scope, visits) : [] };
}

async function tryTest(
  file: string,
  scope: Promise<Scope>,
  source: ScopeSource,
  options: SuiteOptions,
): Promise<{ report: TestReport; visitLog?: VisitLog }> {
  const startedMs = systemClock.nowMs();
  const report: TestReport = { file, name: basename(file), durationMs: 0 };
  let visitLog: VisitLog | undefined;
  let dir: string | undefined;
  try {
    const test = await readTest(file, await scope, source);
    report.name = test.name || report.name;
    visitLog = new VisitLog(test);
    Deno.mkdirSync(options.scratchDir, { recursive: true, mode: 0o700 });
    dir = Deno.makeTempDirSync({ dir: options.scratchDir });
    await runTest(
      test,
      createTestProject(dir, test, options.settingsFor, options.signal),
      visitLog,
    );
  } catch (error) {
    report.failure = explain(error);
  }
  report.durationMs = systemClock.nowMs() - startedMs;
  report.states = visitLog?.toString();
  const keeps = options.keepsFailed && report.failure !== undefined && !options.signal.aborted;
  if (keeps) report.keptDir = dir;
  else if (dir) remove(dir, options);
  return { report, visitLog };
}

function remove(dir: string, { warn }: SuiteOptions): void {
  try {
    removeIfThere(dir);
  } catch (error) {
    warn(`The test's folder ${dir} is left behind: ${explain(error)}`);
  }
}

function unreached(scope: Scope, visits: Visit[]): string[] {
  const reached = new Set(visits.filter((v) => v.scope === scope.location).map((v) => v.state));
  return stateNames(scope)
    .filter((name) => runsOn("unix", name) && name !== README_FILE && !reached.has(name))
    .map(stemOf).sort();
}

/** Runs a test's setup, workflow and check within its time limit. Throws the first mismatch. */
async function runTest(
  test: TestCase,
  project: TestProject,
  visitLog: VisitLog,
): Promise<void> {
  const { file, timeLimitMs, setup, expect } = test;
  const cancelAlarm = systemClock.alarm(systemClock.nowMs() + timeLimitMs, () => {
    const cause = `the test had not ended after ${timeLimitMs / 1000} s`;
    const hint = "Give a slow or endless script a stand-in, or raise time_limit";
    project.fail(problemAt({ file }, cause, hint));
  });
  try {
    if (setup) await runOutsideRun("setup", setup, project, test.environment);
    const repository = repositorySnippet(test);
    if (repository) {
      await runOutsideRun("Making a repository", repository.snippet, project, repository.variables);
    }
    using store = openStore(project.pool.storeFile);
    await new TestDriver(test, project, store, visitLog).run();
    if (!expect.check) return;
    const main = loadAgent(store, RUN_ID, MAIN_AGENT);
    const ofWorkspace = workspaceVariables(RUN_ID, loadSettings(store, RUN_ID), main)
      .map(([name, value]) => [`RAY_${name.toUpperCase()}`, value]);
    await runOutsideRun("check", expect.check, project, {
      ...test.environment,
      ...Object.fromEntries(ofWorkspace),
      RAYMOND_TASK_FOLDER: main.location.taskFolder,
    });
  } finally {
    cancelAlarm();
  }
}

async function runOutsideRun(
  key: string,
  snippet: SourceText,
  { env, workDir, scratchDir, signal }: TestProject,
  variables: Record<string, string>,
): Promise<void> {
  const supervisor = createSupervisor({ clock: systemClock, env });
  try {
    const context = { cwd: workDir, env: variables, scratchDir, signal };
    await runSnippet(await supervisor.reserve(), key, snippet, context);
    signal.throwIfAborted();
  } finally {
    await supervisor.close();
  }
}
