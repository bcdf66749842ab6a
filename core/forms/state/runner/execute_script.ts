import { failureReason } from "../../../base/text.ts";
import { runScript, type ScriptResult } from "../../../worker/script.ts";
import { KiB } from "../../../base/limits.ts";
import type { StateEvent } from "../events.ts";
import type { Setback } from "../interpreter/setback.ts";
import { PrintScanner } from "../../../base/tags/print_scanner.ts";
import { TagScanner } from "../../../base/tags/tag_scanner.ts";
import { TAG_CONTENT } from "../../../base/tags/tags.ts";
import type { ScriptState } from "../scopes/scope.ts";
import {
  type Execution,
  INTERRUPTED,
  printEvents,
  silenceMessage,
  type StepReport,
} from "./step.ts";
import { givenAttributes, stepVariables } from "./variables.ts";

const MAX_INPUT_SHOWN_CHARS = 64 * KiB;
const KILLED_BY_SIGNAL = 128;

const CLOSING_TAG = new RegExp(`</(${Object.keys(TAG_CONTENT).join("|")})>`);
const LONGEST_CLOSING_CHARS = Math.max(...Object.keys(TAG_CONTENT).map((name) => name.length + 3));

export async function executeScript(
  execution: Execution,
  script: ScriptState,
  scratchDir: string,
): Promise<StepReport> {
  const { step, slot, context } = execution;
  const tags = new TagScanner();
  const closing = watchForClosingTag();
  const prints = { stdout: new PrintScanner(), stderr: new PrintScanner() };
  const result = await runScript(slot, script, {
    ...context,
    env: { ...context.env, ...givenAttributes(step.agent) },
    input: step.agent.given.input,
    scratchDir,
    hasAnswered: closing.isSeen,
    onOutput(stream, text) {
      execution.showLive(text);
      if (stream === "stdout") {
        tags.push(text);
        closing.push(text);
      }
      return execution.journal(printEvents(step, prints[stream].push(text)));
    },
  });
  const outcome = setbackOf(result, execution) ??
    await execution.read({ tags: tags.end(), data: result.data });
  const hasRun = result.end.kind === "exited" || result.end.kind === "timed_out";
  return {
    outcome: withLastOutput(outcome, result),
    events: hasRun ? [outputEvent(execution, result)] : [],
  };
}

/** A script that hung, or left without a good tag, has often said why. */
function withLastOutput(
  outcome: StepReport["outcome"],
  result: ScriptResult,
): StepReport["outcome"] {
  const isUnexplained = outcome.kind === "bad_output" ||
    (outcome.kind === "script_failed" && outcome.reason === "timeout");
  const said = isUnexplained && failureReason(result.stderrTail, result.stdoutTail);
  return said ? { ...outcome, message: `${outcome.message}. Its output ended: ${said}` } : outcome;
}

/** The tag scanner gives its tags only once the output has ended. */
function watchForClosingTag(): { push(text: string): void; isSeen(): boolean } {
  let isSeen = false;
  let lastChars = "";
  return {
    push(text) {
      if (isSeen) return;
      const recent = lastChars + text;
      isSeen = CLOSING_TAG.test(recent);
      lastChars = recent.slice(-LONGEST_CLOSING_CHARS);
    },
    isSeen: () => isSeen,
  };
}

function setbackOf(result: ScriptResult, { context }: Execution): Setback | undefined {
  const { end, problem } = result;
  const kind = "script_failed";
  if (end.kind === "stopped") return INTERRUPTED;
  if (end.kind === "not_started") return { kind, message: end.reason };
  if (end.kind === "timed_out") {
    return { kind, message: silenceMessage(context), reason: "timeout" };
  }
  if (end.code !== 0) {
    const said = failureReason(result.stderrTail, result.stdoutTail);
    const message = `script failed with exit code ${end.code}${said && `: ${said}`}`;
    return { kind, message, reason: end.code > KILLED_BY_SIGNAL ? "signal" : "exit" };
  }
  return problem === undefined
    ? undefined
    : { kind: "bad_output", message: problem, mayRemind: false };
}

function outputEvent({ step, nowMs }: Execution, result: ScriptResult): StateEvent {
  const { agent } = step;
  const input = agent.given.input?.slice(0, MAX_INPUT_SHOWN_CHARS);
  return {
    kind: "script_output",
    agent_id: agent.id,
    state_name: agent.place.state,
    step_number: agent.counts.steps,
    stdout: result.stdoutTail,
    stderr: result.stderrTail,
    exit_code: result.end.kind === "exited" ? result.end.code : -1,
    execution_time_ms: nowMs() - step.startedMs,
    env_vars: {
      ...givenAttributes(agent),
      ...stepVariables(step),
      ...input !== undefined && { RAYMOND_INPUT: input },
    },
    truncated: result.truncated,
  };
}
