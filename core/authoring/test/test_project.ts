// One test's own folder: a project with its pool, and a working folder inside it.

import { dirname, join } from "node:path";
import { removeIfThere } from "../../base/files.ts";
import { type Pool, poolAt } from "../../base/pool.ts";
import { type Scope, stateOf } from "../../forms/state/scopes/scope.ts";
import type { Settings } from "../../forms/state/settings.ts";
import { inheritedEnvironment } from "../../worker/environment.ts";
import type { ScriptStub, TestCase } from "./test_case.ts";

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

// A stub replaces a script in a test; test files call it a stand-in. The script is pinned with one
// command before its text. If stub files were written for the agent, that command prints them and
// exits.

export const STUBS_VARIABLE = "RAY_TEST_STUBS";

const FOLDER = `"$${STUBS_VARIABLE}/$RAYMOND_AGENT_ID"`;

// On one line, so that the script's own line numbers hold.
const RUN_STUB = `if [ -d ${FOLDER} ]; then cd ${FOLDER}; cat stdout; cat stderr >&2; ` +
  '[ ! -e output ] || cat output >"$RAY_OUTPUT"; exit "$(<exit)"; fi; ';

/** The test's own scope, and every other in which it replaces a script. */
export function scopesWithStubs({ scope, scripts }: TestCase): Scope[] {
  const stubbed = new Map([[scope.location, scope]]);
  for (const scripted of scripts) {
    const script = stateOf(scripted.scope, scripted.state);
    if (script?.type !== "script") continue;
    const before = stubbed.get(scripted.scope.location) ?? scripted.scope;
    const states = {
      ...before.states,
      [scripted.state]: { ...script, body: RUN_STUB + script.body },
    };
    stubbed.set(before.location, { ...before, states });
  }
  return [...stubbed.values()];
}

/** With no stub, the agent's next script is the real one. */
export function writeStub(stubsDir: string, agentId: string, stub: ScriptStub | undefined): void {
  const folder = join(stubsDir, agentId);
  removeIfThere(folder);
  if (!stub) return;
  Deno.mkdirSync(folder, { recursive: true });
  const { stdout, stderr, output, exitCode } = stub;
  for (const [name, text] of Object.entries({ stdout, stderr, output, exit: String(exitCode) })) {
    if (text !== undefined) Deno.writeTextFileSync(join(folder, name), text);
  }
}
