// A script with a stand-in is pinned with one command put before its text. That command plays the
// files that were laid out for the agent, if there are any, and exits.

import { join } from "node:path";
import { removeIfThere } from "../../base/files.ts";
import { type Scope, stateOf } from "../../forms/state/scopes/scope.ts";
import type { StandIn, TestCase } from "./test_case.ts";

export const STAND_INS_VARIABLE = "RAY_TEST_STAND_INS";

const FOLDER = `"$${STAND_INS_VARIABLE}/$RAYMOND_AGENT_ID"`;

// On one line, so that the script's own line numbers hold.
const PLAY = `if [ -d ${FOLDER} ]; then cd ${FOLDER}; cat stdout; cat stderr >&2; ` +
  '[ ! -e output ] || cat output >"$RAY_OUTPUT"; exit "$(<exit)"; fi; ';

/** The test's own scope, and every other in which it replaces a script. */
export function scopesWithStandIns({ scope, scripts }: TestCase): Scope[] {
  const altered = new Map([[scope.location, scope]]);
  for (const cue of scripts) {
    const script = stateOf(cue.scope, cue.state);
    if (script?.type !== "script") continue;
    const before = altered.get(cue.scope.location) ?? cue.scope;
    const states = { ...before.states, [cue.state]: { ...script, body: PLAY + script.body } };
    altered.set(before.location, { ...before, states });
  }
  return [...altered.values()];
}

/** With no stand-in, the agent's next script is the real one. */
export function layOut(standInsDir: string, agentId: string, standIn: StandIn | undefined): void {
  const folder = join(standInsDir, agentId);
  removeIfThere(folder);
  if (!standIn) return;
  Deno.mkdirSync(folder, { recursive: true });
  const { stdout, stderr, output, exitCode } = standIn;
  for (const [name, text] of Object.entries({ stdout, stderr, output, exit: String(exitCode) })) {
    if (text !== undefined) Deno.writeTextFileSync(join(folder, name), text);
  }
}
