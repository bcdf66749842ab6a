import { failureReason } from "../../base/text.ts";
import type { Slot } from "../../worker/processes/process.ts";
import { runScript, type ScriptStep } from "../../worker/script.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import { difference } from "./differences.ts";
import type { Written } from "./test_case.ts";

export type SnippetContext = Omit<ScriptStep, "onOutput" | "idleTimeoutMs">;

/** Runs bash that a test holds under `key`. It fails at its first command that does. */
export async function runSnippet(
  slot: Slot,
  key: string,
  { at, text }: Written,
  context: SnippetContext,
): Promise<void> {
  const script = { name: key, body: `set -e; ${text}` };
  const { end, stdoutTail, stderrTail } = await runScript(slot, script, {
    ...context,
    idleTimeoutMs: 0,
    onOutput() {},
    hasAnswered: () => true,
  });
  if (end.kind === "not_started") throw problemAt(at, `${key} cannot start`, end.reason);
  if (end.kind !== "exited" || end.code === 0) return;
  const said = failureReason(stderrTail, stdoutTail);
  throw difference(at, `${key} failed with exit code ${end.code}${said && `: ${said}`}`);
}
