import { basename, dirname, join } from "node:path";
import { systemClock } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { removeIfThere } from "../../base/files.ts";
import type { Pool } from "../../base/pool.ts";
import { loadWholeScope } from "../analysis/whole_scope.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import { type Scope, stateNames, stemOf } from "../../forms/state/scopes/scope.ts";
import { README_FILE, runsOn } from "../../forms/state/scopes/state_name.ts";
import type { Suite } from "./discovery.ts";
import { createTestProject, type RunDefaults } from "./test_project.ts";
import { readTest } from "./test_file.ts";
import { runTest } from "./test_run.ts";
import { type Visit, VisitLog } from "./visit_log.ts";

export interface SuiteOptions {
  /** Where each test gets a folder of its own. */
  scratchDir: string;
  settingsFor(pool: Pool, runId: string): RunDefaults;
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
  const source = { registryDir: join(dirname(options.scratchDir), "registry") };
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
