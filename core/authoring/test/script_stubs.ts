// A stub replaces a script in a test; test files call it a stand-in. The script is pinned with one
// command before its text. If stub files were written for the agent, that command prints them and
// exits.

import { join } from "node:path";
import { removeIfThere } from "../../base/files.ts";
import { type Scope, stateOf } from "../../forms/state/scopes/scope.ts";
import type { ScriptStub, TestCase } from "./test_case.ts";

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
