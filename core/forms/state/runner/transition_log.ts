import { join } from "node:path";
import { rfc3339 } from "../../../base/clock.ts";
import { makeDebugDir } from "../../../worker/processes/debug_log.ts";
import type { Step, StepReport } from "./step.ts";

/** One line a step, beside the steps' raw output, for reading with ordinary tools. */
export function logTransition(
  { settings, attempt }: Step,
  report: StepReport,
  nowMs: number,
): void {
  if (settings.debugDir === undefined) return;
  const line = `${rfc3339(nowMs)} ${attempt.stepKey} ${summary(report)}\n`;
  try {
    makeDebugDir(settings.debugDir);
    const file = join(settings.debugDir, "transitions.log");
    Deno.writeTextFileSync(file, line, { append: true, mode: 0o600 });
  } catch {
    // The journal holds all of this, so a log that cannot be written fails nothing.
  }
}

function summary({ outcome }: StepReport): string {
  if (outcome.kind !== "moved") return `${outcome.kind} ${JSON.stringify(outcome.message)}`;
  const { move } = outcome;
  if (move.kind === "result") return "result";
  if (move.kind === "ask") return `ask ${move.ask.next}`;
  if (move.kind === "rest") return `${move.rest.kind} ${move.rest.next}`;
  if (move.kind !== "fork") return `${move.kind} ${move.to.state}`;
  return `fork ${move.workers.map(({ to }) => to.state).join(" ")}, next ${move.next.state}`;
}
