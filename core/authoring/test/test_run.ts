import { systemClock } from "../../base/clock.ts";
import { createSupervisor } from "../../worker/processes/supervisor.ts";
import { openStore } from "../../store/store.ts";
import { loadAgent, MAIN_AGENT } from "../../forms/state/agent.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import { Director } from "./director.ts";
import { runSnippet } from "./snippets.ts";
import { RUN_ID, type Stage } from "./stage.ts";
import type { TestCase, Written } from "./test_case.ts";
import type { Trail } from "./trail.ts";

/** Its setup, its run and its check, within its time limit. Throws the first difference. */
export async function runTest(test: TestCase, stage: Stage, trail: Trail): Promise<void> {
  const { file, timeLimitMs, setup, expect } = test;
  const cancelAlarm = systemClock.alarm(systemClock.nowMs() + timeLimitMs, () => {
    const cause = `the test had not ended after ${timeLimitMs / 1000} s`;
    const hint = "Give a slow or endless script a stand-in, or raise time_limit";
    stage.fail(problemAt({ file }, cause, hint));
  });
  try {
    if (setup) await runOutsideRun("setup", setup, stage, test.environment);
    using store = openStore(stage.pool.storeFile);
    await new Director(test, stage, store, trail).play();
    if (!expect.check) return;
    const RAYMOND_TASK_FOLDER = loadAgent(store, RUN_ID, MAIN_AGENT).place.taskFolder;
    await runOutsideRun("check", expect.check, stage, { ...test.environment, RAYMOND_TASK_FOLDER });
  } finally {
    cancelAlarm();
  }
}

async function runOutsideRun(
  key: string,
  snippet: Written,
  { env, workDir, scratchDir, signal }: Stage,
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
