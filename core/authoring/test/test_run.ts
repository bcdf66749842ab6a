import { systemClock } from "../../base/clock.ts";
import { createSupervisor } from "../../worker/processes/supervisor.ts";
import { openStore } from "../../store/store.ts";
import { loadAgent, MAIN_AGENT } from "../../forms/state/agent.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import { TestDriver } from "./test_driver.ts";
import { runSnippet } from "./snippets.ts";
import { RUN_ID, type TestProject } from "./test_project.ts";
import type { SourceText, TestCase } from "./test_case.ts";
import type { VisitLog } from "./visit_log.ts";

/** Runs a test's setup, workflow and check within its time limit. Throws the first mismatch. */
export async function runTest(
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
    using store = openStore(project.pool.storeFile);
    await new TestDriver(test, project, store, visitLog).run();
    if (!expect.check) return;
    const RAYMOND_TASK_FOLDER = loadAgent(store, RUN_ID, MAIN_AGENT).place.taskFolder;
    await runOutsideRun("check", expect.check, project, {
      ...test.environment,
      RAYMOND_TASK_FOLDER,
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
