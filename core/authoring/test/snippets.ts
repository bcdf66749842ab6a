import { failureReason } from "../../base/text.ts";
import type { Slot } from "../../worker/processes/process.ts";
import { runScript, type ScriptStep } from "../../worker/script.ts";
import { problemAt } from "../../forms/state/scopes/problems.ts";
import { mismatch } from "./mismatches.ts";
import type { SourceText } from "./test_case.ts";

export type SnippetContext = Omit<ScriptStep, "onOutput" | "idleTimeoutMs">;

/** Runs bash that a test holds under `key`. It stops at the first command that fails. */
export async function runSnippet(
  slot: Slot,
  key: string,
  { at, text }: SourceText,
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
  throw mismatch(at, `${key} failed with exit code ${end.code}${said && `: ${said}`}`);
}
