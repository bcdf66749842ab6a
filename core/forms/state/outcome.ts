// Turns a script's or a model's output into a move, or into the reason why there is none.
// This comes before the command, so it may read workflows and copy an ask's files.

import { join } from "node:path";
import { setImmediate } from "node:timers";
import type { PauseReason, StateEvent } from "../../../protocol/state_events.ts";
import { type Clock, rfc3339 } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { isDiskFull, retryWhileDiskIsFull } from "../../base/files.ts";
import type { Random } from "../../base/ids.ts";
import { KiB } from "../../base/limits.ts";
import { scanAnswer } from "../../base/tags/mentions.ts";
import { failureReason } from "../../base/text.ts";
import { askFolderOf, stageDisplayFiles } from "../../engine/asks/folder.ts";
import type { AttemptFailure } from "../../engine/attempts.ts";
import type { Outcome } from "../../engine/form.ts";
import type { AttemptRef } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import type { Spending, TurnResult } from "../../worker/agents/backend.ts";
import { inDebugDir } from "../../worker/processes/debug_log.ts";
import type { ScriptResult } from "../../worker/script.ts";
import type { JobResult } from "../../worker/work_source.ts";
import type { SavedFiles } from "../../worker/workspace/worktree.ts";
import { type Agent, agentAt } from "./agent.ts";
import { entryOf } from "./events.ts";
import { newAskId } from "./interpreter/suspension.ts";
import { refusalOf } from "./interpreter/transition.ts";
import {
  givenAttributes,
  runInputFor,
  runnableAt,
  stepVariables,
  templateVariables,
} from "./job.ts";
import type { Move } from "./language/move.ts";
import { type Output, readMove } from "./language/reading.ts";
import type { TypedOutput } from "./language/typed_answer.ts";
import { pinnedScope, stateAt } from "./pins.ts";
import type { Registry } from "./registry.ts";
import { loadScope, type ScopeSource } from "./scopes/load.ts";
import type { Scope } from "./scopes/scope.ts";
import { loadSettings, type Settings } from "./settings.ts";
import { refusalOfScopes } from "./worker_scopes.ts";

export const MAX_REMINDERS = 2;
const MAX_INPUT_SHOWN_CHARS = 64 * KiB;
/** How much of its output is quoted after an error that has a cause of its own. */
const OUTPUT_TAIL_BYTES = 500;
const KILLED_BY_SIGNAL = 128;

/** Why an attempt gave no move. The first two fail the run in the end, and the rest pause the agent. */
export type FailureReason = "script_failed" | "bad_output" | PauseReason;

export interface Detail {
  move?: Move;
  /** The scopes that the run must pin before it makes the move. */
  entered?: Scope[];
  reason?: FailureReason;
  turn?: Spending;
  saved?: SavedFiles;
}

type Reading = Outcome<Detail>;

export interface InterpretDeps {
  source: ScopeSource;
  served?: { registry: Pick<Registry, "workflows"> };
  clock: Clock;
  random: Random;
  report(error: unknown): void;
}

/** The attempt whose result is being read. */
interface Reader extends InterpretDeps {
  store: Store;
  attempt: AttemptRef;
  agent: Agent;
  settings: Settings;
  signal: AbortSignal;
}

const INTERRUPTED: Reading & { failure: AttemptFailure } = {
  failure: {
    cause: "interrupted",
    error: { message: "interrupted: ray was stopped" },
    work: "cut_off",
  },
};

export async function interpret(
  deps: InterpretDeps,
  store: Store,
  attempt: AttemptRef,
  result: JobResult,
  signal: AbortSignal,
): Promise<Reading> {
  const settings = loadSettings(store, attempt.runId);
  const reader = { ...deps, store, attempt, agent: agentAt(store, attempt), settings, signal };
  const reading = result.violation
    ? refused(result.violation)
    : await read(reader, result).catch((error: unknown) =>
      signal.aborted ? INTERRUPTED : refused(explain(error))
    );
  // The commit and the next step's start take the next turn of the event loop, and go first.
  setImmediate(() => setImmediate(logTransition, reader, reading));
  return {
    ...reading,
    detail: {
      ...reading.detail,
      saved: result.saved,
      turn: result.kind === "turn" ? result.turn : undefined,
    },
    entries: result.kind === "script" ? outputEvents(reader, result).map(entryOf) : [],
  };
}

async function read(reader: Reader, result: JobResult): Promise<Reading> {
  switch (result.kind) {
    case "script":
      return await readScript(reader, result);
    case "turn":
      return await readTurn(reader, result.turn, result.hasWrittenTag);
    case "not_started": {
      const cause = result.isTransient ? "retryable" : "fatal";
      return failed("prompt_error", result.reason, cause, workOfEarlierTurns(reader));
    }
    case "crashed":
      return refused(result.reason);
    case "interrupted":
      return INTERRUPTED;
  }
}

async function readScript(
  reader: Reader,
  result: JobResult & { kind: "script" },
): Promise<Reading> {
  const { end, problem, tags, data } = result;
  if (end.kind === "stopped") return INTERRUPTED;
  if (end.kind === "not_started") return failed("script_failed", end.reason, "fatal", "none");
  // A script that failed, hung or left without a good tag has often said why.
  const said = failureReason(result.stderrTail, result.stdoutTail);
  const tail = failureReason(result.stderrTail, result.stdoutTail, OUTPUT_TAIL_BYTES);
  const ending = tail && `. Its output ended: ${tail}`;
  if (end.kind === "timed_out") return timedOut(reader, "script_failed", ending);
  if (end.code !== 0) {
    const message = `script failed with exit code ${end.code}${said && `: ${said}`}`;
    const work = end.code > KILLED_BY_SIGNAL ? "cut_off" : "none";
    return failed("script_failed", message, "retryable", work);
  }
  const badOutput = (why: string) =>
    failed("bad_output", why + (why.endsWith("?") ? ending.slice(1) : ending), "fatal", "kept");
  return problem === undefined
    ? await readOutput(reader, { tags, data }, badOutput)
    : badOutput(problem);
}

async function readTurn(
  reader: Reader,
  turn: TurnResult,
  hasWrittenTag: boolean,
): Promise<Reading> {
  // A turn that cost nothing was refused before it did any work.
  const work = turn.costUsd > 0 ? "cut_off" : workOfEarlierTurns(reader);
  switch (turn.kind) {
    case "answered":
      return await readAnswer(reader, turn.text, hasWrittenTag);
    case "stopped":
      return { failure: { ...INTERRUPTED.failure, hasSavedWork: true } };
    case "timed_out":
      return timedOut(reader, "timeout");
    case "usage_limit": {
      const { resetsAtMs, modelKey, message } = turn;
      return failed("usage limit", message, "usage_limit", work, {
        limit: { resetsAtMs, modelKey },
      });
    }
    case "out_of_budget": {
      const message = "the turn used up its share of the budget";
      // A turn that cost nothing counts as a failure, or it would be retried for ever.
      return turn.costUsd > 0
        ? failed("budget", message, "unfinished", "kept")
        : failed("claude_error", message, "retryable", "cut_off");
    }
    case "failed":
      return turn.permanent
        ? failed("claude_error", turn.message, "fatal", work)
        : failed("claude_error", turn.message, "retryable", "cut_off");
  }
}

/**
 * Without a policy bad output fails the run. But a model that only mentioned a tag, or wrote one
 * and then went on to call a tool, may well mean it, and so is asked again.
 */
function readAnswer(reader: Reader, text: string, hasWrittenTag: boolean): Promise<Reading> {
  const reminders = reader.agent.progress?.reminder?.count ?? 0;
  const unusable = (what: string, why: string, mayRemind: boolean) => {
    if (reminders >= MAX_REMINDERS) {
      const message = `still no valid ${what} after ${MAX_REMINDERS} reminders: ${why}`;
      return failed("bad_output", message, "fatal", "kept");
    }
    return failed("bad_output", why, mayRemind ? "unfinished" : "fatal", "kept");
  };
  const { state } = runnableAt(reader.store, reader.attempt.runId, reader.agent.location);
  const { policy = [], output: schema } = state.type === "prompt" ? state : {};
  if (schema) {
    return readOutput(reader, { text, schema, policy }, (why) => unusable("answer", why, true));
  }
  const answer = scanAnswer(text);
  const { tags, problem } = answer.tags;
  const isUnclear = tags.length === 0 && problem === undefined &&
    (answer.mentions.length > 0 || hasWrittenTag);
  const mayRemind = policy.length > 0 || isUnclear || reminders > 0;
  return readOutput(reader, answer, (why) => unusable("tag", why, mayRemind));
}

async function readOutput(
  reader: Reader,
  output: Output | TypedOutput,
  badOutput: (problem: string) => Reading,
): Promise<Reading> {
  const { store, attempt: { runId }, agent, settings, source, clock, random } = reader;
  const { scope, state } = runnableAt(store, runId, agent.location);
  const pinned = (location: string) => pinnedScope(store, runId, location);
  // Entering a workflow by its URL saves a copy of it, and an ask's files are copied too.
  const retryWrite = retryWhileDiskIsFull(clock, reader.signal, reader.report);
  const reading = await retryWrite(() =>
    readMove(output, {
      scope,
      state,
      variables: templateVariables(runId, settings, agent, runInputFor(store, runId, state)),
      source,
      queue: reader.attempt.queue,
      open: (location) => Promise.resolve(pinned(location) ?? loadScope(location, source)),
      isPinned: (location) => pinned(location) !== undefined,
    })
  );
  if (reading.kind === "bad_output") return badOutput(reading.problem);
  if (reading.kind === "refused") return refused(reading.problem);
  let { move } = reading;
  const entered = reading.scopes;
  const served = () => reader.served?.registry.workflows.map(({ location }) => location) ?? [];
  const refusal = refusalOf(agent, move, settings) ??
    (reader.attempt.queue && entered.length > 0 &&
      refusalOfScopes(entered, {
        from: agent.location,
        origin: settings.origin,
        served: served(),
      }));
  if (refusal) return refused(refusal);

  if (move.kind === "ask" && move.ask.files) {
    const { taskFolder } = agent.location;
    const { display } = move.ask.files;
    const id = newAskId(agent, { nowMs: clock.nowMs(), random });
    try {
      store.paths.checkNotMoved();
      const displayed = await retryWrite(() =>
        stageDisplayFiles(taskFolder, askFolderOf(taskFolder, id), display)
      );
      const ask = { ...move.ask, id, displayed };
      move = { kind: "ask", ask };
    } catch (error) {
      // This escapes the retries only when ray is stopping, which must not pause the agent.
      if (isDiskFull(error)) throw error;
      return failed("ask_stage_error", explain(error), "fatal", "kept");
    }
  }
  return { output: outputOf(move), detail: { move, entered } };
}

/** The text that the state hands on. */
function outputOf(move: Move): string | undefined {
  if (move.kind === "result") return move.payload;
  if (move.kind === "ask") return move.ask.question;
  if (move.kind === "suspension") return undefined;
  return (move.kind === "fork" ? move.next : move.to).input;
}

/** `message` names the cause and the fix, but not the state. */
function failed(
  reason: FailureReason,
  message: string,
  cause: AttemptFailure["cause"],
  work: AttemptFailure["work"],
  more?: Partial<AttemptFailure>,
): Reading {
  return { failure: { cause, error: { message }, work, ...more }, detail: { reason } };
}

/** The state has run, but what it asks for cannot be done. */
function refused(message: string): Reading {
  return failed("validation_error", message, "fatal", "kept");
}

function timedOut(reader: Reader, reason: FailureReason, ending = ""): Reading {
  const { store, attempt, agent, settings } = reader;
  const seconds = stateAt(store, attempt.runId, agent.location)?.timeoutSeconds ??
    settings.timeoutSeconds;
  const message = `timed out after ${seconds} s without any output. ` +
    `Raise the timeout, or set it to 0 for none${ending}`;
  return failed(reason, message, "retryable", "cut_off", { isTimeout: true });
}

function workOfEarlierTurns({ agent: { progress } }: Reader): AttemptFailure["work"] {
  return progress?.cutShort || progress?.reminder ? "kept" : "none";
}

function outputEvents(
  { attempt, agent, settings, clock }: Reader,
  result: ScriptResult,
): StateEvent[] {
  const { end } = result;
  if (end.kind !== "exited" && end.kind !== "timed_out") return [];
  const input = agent.inputs.input?.slice(0, MAX_INPUT_SHOWN_CHARS);
  return [{
    kind: "script_output",
    agent_id: agent.id,
    state_name: agent.location.state,
    step_number: agent.counts.steps,
    stdout: result.stdoutTail,
    stderr: result.stderrTail,
    exit_code: end.kind === "exited" ? end.code : -1,
    execution_time_ms: clock.nowMs() - (attempt.startedMs ?? 0),
    env_vars: {
      ...givenAttributes(agent),
      ...stepVariables(attempt.runId, settings, agent),
      ...input !== undefined && { RAYMOND_INPUT: input },
    },
    truncated: result.truncated,
  }];
}

/** One line a step, beside the steps' raw output, for reading with ordinary tools. */
function logTransition({ settings, attempt, clock }: Reader, { failure, detail }: Reading): void {
  if (settings.debugDir === undefined) return;
  const what = detail?.move
    ? describeMove(detail.move)
    : `${detail?.reason ?? failure?.cause} ${JSON.stringify(failure?.error.message)}`;
  try {
    const line = `${rfc3339(clock.nowMs())} ${attempt.stepKey} ${what}\n`;
    const file = join(settings.debugDir, "transitions.log");
    const append = () => Deno.writeTextFileSync(file, line, { append: true, mode: 0o600 });
    inDebugDir(settings.debugDir, append);
  } catch {
    // The journal holds all of this, so a log that cannot be written fails nothing.
  }
}

function describeMove(move: Move): string {
  if (move.kind === "result") return "result";
  if (move.kind === "ask") return `ask ${move.ask.next}`;
  if (move.kind === "suspension") return `${move.suspension.kind} ${move.suspension.next}`;
  if (move.kind !== "fork") return `${move.kind} ${move.to.state}`;
  return `fork ${move.children.map(({ to }) => to.state).join(" ")}, next ${move.next.state}`;
}
