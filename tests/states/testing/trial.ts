import { runDefaults } from "../../../cli/project/run_defaults.ts";
import { findSuites } from "../../../core/authoring/test/discovery.ts";
import { runSuite } from "../../../core/authoring/test/suite.ts";

/** Runs `text` as the one test of the folder's workflow `flow`, and gives its report. */
export async function tryTest(folder, text) {
  folder.write({ "flow/tests/it.yaml": text });
  const [suite] = await findSuites([folder.path("flow")]);
  const { tests: [report], unreached } = await runSuite(suite, {
    limits: [],
    scratchDir: folder.path(".raymond/testing"),
    settingsFor: (pool, runId) => runDefaults({}, pool, runId),
    keepsFailed: false,
    signal: new AbortController().signal,
    onTest() {},
    warn() {},
  });
  const failure = report.failure?.replace(folder.path("flow/tests/"), "");
  return { ...report, failure, unreached };
}

/** The first difference, or "passed". */
export async function verdict(folder, text) {
  return (await tryTest(folder, text)).failure ?? "passed";
}
