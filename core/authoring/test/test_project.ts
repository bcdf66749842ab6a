// One test's own folder: a project with its pool, and a working folder inside it.

import { dirname, join } from "node:path";
import { type Pool, poolAt } from "../../base/pool.ts";
import type { Settings } from "../../forms/state/settings.ts";
import { inheritedEnvironment } from "../../worker/environment.ts";
import type { TestCase } from "./test_case.ts";

/** Always the same, so that a test can expect a text that holds it. */
export const RUN_ID = "test";

// A git hook is given these, and with them a script's git would work on the user's repository.
const GIT_LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)$/;

export type RunDefaults = Omit<Settings, "origin" | "launchDir" | "onAsk">;

export interface TestProject {
  pool: Pool;
  workDir: string;
  scratchDir: string;
  env: Record<string, string>;
  settings: RunDefaults;
  /** Ends the test. Only the first call counts. */
  fail(mismatch: unknown): void;
  /** Its reason is what `fail` was given. */
  signal: AbortSignal;
}

export function createTestProject(
  dir: string,
  test: TestCase,
  settingsFor: (pool: Pool, runId: string) => RunDefaults,
  stopped: AbortSignal,
): TestProject {
  // A ray that a script starts takes this for its project, and not the user's.
  const homeDir = join(dir, ".raymond");
  const pool = poolAt(homeDir, join(homeDir, "testing"));
  const scratchDir = join(homeDir, "scratch");
  const workDir = test.workingDirectory ?? join(dir, "work");
  Deno.mkdirSync(scratchDir, { recursive: true });
  if (!test.workingDirectory) Deno.mkdirSync(workDir);

  const inherited = Object.entries(inheritedEnvironment(Deno.env.toObject()))
    .filter(([name]) => !GIT_LOCATION.test(name));
  const failing = new AbortController();
  return {
    pool,
    workDir,
    scratchDir,
    env: {
      ...Object.fromEntries(inherited),
      // The folder is inside the user's checkout, which git would find by walking up.
      GIT_CEILING_DIRECTORIES: dirname(dir),
      RAY_TEST_DIR: dirname(test.file),
    },
    settings: settingsFor(pool, RUN_ID),
    fail: (mismatch) => failing.abort(mismatch),
    signal: AbortSignal.any([failing.signal, stopped]),
  };
}
