import { dirname, join, relative, resolve } from "node:path";
import { findSuites, folderNeededFor } from "../../core/authoring/test/discovery.ts";
import type { SuiteOptions, SuiteReport, TestReport } from "../../core/authoring/test/suite.ts";
import { defineCommand, GRANT_FLAGS } from "../command.ts";
import { type FlagValues, switchFlag, textFlag } from "../flags.ts";
import { projectNeeds } from "../launcher/grants.ts";
import { loadConfig } from "../project/config.ts";
import { commandLinePool, findProject, prepareHome, type Project } from "../project/project.ts";
import { runDefaults } from "../project/run_defaults.ts";
import { onSignals } from "../signals.ts";
import { elapsed, sanitize, stdout, warn } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";
import { withWriteErrors } from "./authoring.ts";

const TEST_FLAGS = {
  junit: textFlag("FILE", "write the results as JUnit XML"),
  keep: switchFlag("keep each failed test's folder, with its steps' output"),
  ...GRANT_FLAGS,
};

type TestFlags = FlagValues<typeof TEST_FLAGS>;

export const testCommand = defineCommand({
  usage: "test [path...]",
  summary: "run workflows' own tests, with no model and no waiting",
  flags: TEST_FLAGS,
  invoke(args, flags) {
    const project = findProject(Deno.cwd());
    const paths = (args.length > 0 ? args : ["."]).map((path) => resolve(path));
    return {
      run: () => runTests(project, paths, flags),
      needs() {
        const { read, write } = projectNeeds(project, commandLinePool(project, undefined), flags);
        return {
          read: [...read, ...paths.map(folderNeededFor)],
          write: flags.junit ? [...write, dirname(resolve(flags.junit))] : write,
        };
      },
    };
  },
});

/** Gives each suite's report as it ends. */
export async function* runSuites(
  project: Project,
  paths: string[],
  options: Pick<SuiteOptions, "keepsFailed" | "signal" | "onTest" | "warn"> & {
    onSuite?(location: string): void;
  },
): AsyncGenerator<SuiteReport> {
  const suites = await findSuites(paths);
  const { runSuite } = await import("../../core/authoring/test/suite.ts");
  const { timeout, limit: limits = [] } = loadConfig(project, options.warn);
  prepareHome(project);
  for (const suite of suites) {
    const location = displayPath(suite.location);
    options.onSuite?.(location);
    const report = await runSuite(suite, {
      ...options,
      scratchDir: join(project.homeDir, "testing"),
      settingsFor: (pool, runId) => runDefaults({ timeout }, pool, runId),
      limits,
    });
    if (options.signal.aborted) throw new Error(`stopped by ${options.signal.reason}`);
    yield { ...report, location };
  }
}

async function runTests(project: Project, paths: string[], flags: TestFlags): Promise<number> {
  const stopping = new AbortController();
  using _ = onSignals(["SIGINT", "SIGTERM", "SIGHUP"], (signal) => stopping.abort(signal));
  const suites = runSuites(project, paths, {
    keepsFailed: flags.keep ?? false,
    signal: stopping.signal,
    onSuite: (location) => stdout.line(sanitize(location)),
    onTest: printTest,
    warn,
  });
  const reports: SuiteReport[] = [];
  for await (const report of suites) {
    if (report.unreached.length > 0) {
      stdout.line(sanitize(`  No test reached: ${report.unreached.join(", ")}`));
    }
    reports.push(report);
  }

  const tests = reports.flatMap((report) => report.tests);
  const failed = tests.filter(({ failure }) => failure !== undefined).length;
  const passed = tests.length - failed;
  report(
    { passed, failed, workflows: reports.map(suiteAsJson) },
    () => `\n${passed} passed, ${failed} failed`,
  );
  if (flags.junit) await writeJunit(flags.junit, reports);
  return failed > 0 ? 1 : 0;
}

function suiteAsJson({ location, unreached, tests }: SuiteReport): object {
  return {
    location,
    unreached,
    tests: tests.map(({ name, failure, states, durationMs, keptDir }) => (
      { name, failure, states, duration_ms: durationMs, kept_dir: keptDir }
    )),
  };
}

function printTest({ name, durationMs, failure, states, keptDir }: TestReport): void {
  const lines = [`  ${failure === undefined ? "ok  " : "FAIL"} ${name} (${elapsed(durationMs)})`];
  const details = [failure, failure && states && `States: ${states}`, keptDir && `Kept ${keptDir}`];
  for (const detail of details) if (detail) lines.push(detail.replace(/^/gm, "       "));
  stdout.line(sanitize(lines.join("\n")));
}

export function displayPath(path: string): string {
  const fromHere = relative(".", path) || ".";
  return fromHere.startsWith("..") ? path : fromHere;
}

async function writeJunit(file: string, reports: SuiteReport[]): Promise<void> {
  const { toJunit } = await import("../../core/authoring/test/junit.ts");
  withWriteErrors(file, () => {
    Deno.mkdirSync(dirname(file), { recursive: true });
    Deno.writeTextFileSync(file, toJunit(reports));
  });
}
