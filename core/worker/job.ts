// Runs one job, a script or an agent's turn, and says what came of it. The form decides what that means.

import type { Clock } from "../base/clock.ts";
import { explain } from "../base/errors.ts";
import { retryWhileDiskIsFull } from "../base/files.ts";
import { jsonOfAnswer } from "../base/json_answer.ts";
import { KiB } from "../base/limits.ts";
import type { Spend } from "../base/prices/usage.ts";
import { secretsAmong } from "../base/secrets/variables.ts";
import { holdsTag } from "../base/tags/mentions.ts";
import { PrintScanner } from "../base/tags/print_scanner.ts";
import { TagScanner } from "../base/tags/tag_scanner.ts";
import { TAG_CONTENT } from "../base/tags/tags.ts";
import type { Backend, Spending, TurnObserver } from "./agents/backend.ts";
import type { SavedConversations } from "./conversations/snapshots.ts";
import { withSavedConversations } from "./conversations/turns.ts";
import { launchVariables } from "./environment.ts";
import { placeJob } from "./places.ts";
import type { Slot, StepContext, Supervisor } from "./processes/process.ts";
import { sandboxFor, type StepSandbox } from "./sandbox/step_sandbox.ts";
import { runScript } from "./script.ts";
import { watchForChanges } from "./syncing.ts";
import type { TurnControl } from "./turn_control.ts";
import type {
  Job,
  JobResult,
  PlacedJob,
  Progress,
  Report,
  ScriptWork,
  ToolCall,
  TurnWork,
  WorkSource,
} from "./work_source.ts";
import { GIT_LOCATION_UNSET } from "./workspace/git.ts";
import { enterWorkspace, type TakeCheckpoint } from "./workspace/step.ts";

/** A larger message, such as a tool's result with an image, is whole only in the debug file. */
const MAX_MESSAGE_CHARS = 1024 * KiB;
/** The backend's own message, which is stored too, holds more. */
const MAX_TOOL_OUTPUT_CHARS = 16 * KiB;
const CLOSING_TAG = new RegExp(`</(${Object.keys(TAG_CONTENT).join("|")})>`);
const LONGEST_CLOSING_CHARS = Math.max(...Object.keys(TAG_CONTENT).map((name) => name.length + 3));

export interface WorkerDeps {
  source: WorkSource;
  supervisor: Supervisor;
  backends: Partial<Record<string, Backend>>;
  clock: Clock;
  /** The most steps at a time. */
  concurrency?: number;
  /** What steps inherit, and so what a manifest's `${NAME}` can see. */
  env: Record<string, string>;
  /** A private folder that only this process uses. */
  scratchDir: string;
  /** Throws if the project's folder is gone, so that making a task folder does not recreate it. */
  checkNotMoved(): void;
  /** What a confined step may not change, beside its own workflow, and what it may not see. */
  guarded(): { workflows: string[]; secrets: string[] };
  /** Logs an error of background work, which no caller awaits. */
  report(error: unknown): void;
}

/** A job that is ready to start. */
interface Running extends StepSandbox {
  job: PlacedJob;
  context: StepContext;
  control: TurnControl;
  tell(...events: Progress[]): Promise<void> | undefined;
}

/** Uses up the slot. A failure is a result, so this never rejects. */
export async function runJob(
  deps: WorkerDeps,
  leaseId: string,
  sent: Job,
  slot: Slot,
  signal: AbortSignal,
  control: TurnControl,
): Promise<Report> {
  const { source } = deps;
  const retryWrite = retryWhileDiskIsFull(deps.clock, signal, deps.report);
  const failed = (kind: "not_started" | "crashed", error: unknown): Report => ({
    leaseId,
    result: signal.aborted ? { kind: "interrupted" } : { kind, reason: explain(error) },
  });

  let job: PlacedJob;
  try {
    if (sent.work.kind === "unrunnable") throw new Error(sent.work.reason);
    job = placeJob(sent, await retryWrite(() => source.site(leaseId, signal)));
  } catch (error) {
    slot.release();
    return failed("not_started", error);
  }
  const { workspace, cwd, idleTimeoutMs, debugFile } = job;
  const work = job.work as ScriptWork | TurnWork;
  const launched = launchVariables(job, deps.env);
  const env = { ...workspace && GIT_LOCATION_UNSET, ...launched, ...job.variables };
  const context = { cwd, env, idleTimeoutMs, debugFile, signal, retryWrite };

  let sandbox: StepSandbox;
  let checkpoint: TakeCheckpoint | undefined;
  let syncTaskFolder: () => Promise<void>;
  try {
    const fingerprints = secretsAmong({ ...deps.env, ...launched });
    if (fingerprints.length > 0) {
      await source.progress(leaseId, [{ kind: "secrets", fingerprints }], signal);
    }
    syncTaskFolder = watchForChanges(job.taskFolder);
    checkpoint = workspace &&
      await enterWorkspace(deps, job, workspace, source.blobs(leaseId, signal), context);
    sandbox = await retryWrite(() => {
      deps.checkNotMoved();
      Deno.mkdirSync(job.taskFolder, { recursive: true, mode: 0o700 });
      return sandboxFor(deps, job, slot);
    });
  } catch (error) {
    slot.release();
    return failed("not_started", error);
  }

  const running: Running = {
    ...sandbox,
    job,
    control,
    context,
    tell: (...events) => source.progress(leaseId, events, signal),
  };
  try {
    const result = await sandbox.cleanUpAfter(
      work.kind === "script"
        ? runScriptWork(running, work)
        : runTurnWork(deps, running, work, source.conversations(leaseId, signal)),
    );
    const spend = result.kind === "turn" ? spendOf(result.turn) : undefined;
    // The next step reads these files, so they must be on disk before this one counts as done.
    await retryWrite(syncTaskFolder).catch((error: unknown) => result.violation ??= explain(error));
    return { leaseId, result: checkpoint ? await checkpoint(result) : result, spend };
  } catch (error) {
    return failed("crashed", error);
  }
}

async function runScriptWork(running: Running, { script, input }: ScriptWork): Promise<JobResult> {
  const { slot, scratchDir, context, tell } = running;
  const tags = new TagScanner();
  const prints = { stdout: new PrintScanner(), stderr: new PrintScanner() };
  // The scanner gives its tags only once the output has ended, so watch for a closing tag here.
  let hasClosedTag = false;
  let lastChars = "";
  const result = await runScript(slot, script, {
    ...context,
    input,
    scratchDir,
    hasAnswered: () => hasClosedTag,
    onOutput(stream, text) {
      if (stream === "stdout") {
        tags.push(text);
        const recent = lastChars + text;
        hasClosedTag ||= CLOSING_TAG.test(recent);
        lastChars = recent.slice(-LONGEST_CLOSING_CHARS);
      }
      return tell(...outputOf(text, prints[stream]));
    },
  });
  return { kind: "script", ...result, tags: tags.end() };
}

async function runTurnWork(
  { backends, supervisor, clock, report }: WorkerDeps,
  { job, slot, confine, context, control, tell }: Running,
  work: TurnWork,
  saved: SavedConversations,
): Promise<JobResult> {
  const backend = backends[work.backend];
  if (!backend) {
    slot.release();
    const reason = `This ray has no "${work.backend}" backend. Remove it from the manifest`;
    return { kind: "not_started", reason };
  }
  const prints = new PrintScanner();
  /** By the backend's id, which another turn may use again. */
  const openCalls = new Map<string | undefined, { call: ToolCall; startedMs: number }>();
  let calls = 0;
  let hasWrittenTag = false;
  const hasTag = (reply: string) =>
    work.isTyped ? "value" in jsonOfAnswer(reply) : holdsTag(reply, work.allowedTags);

  const observe: TurnObserver = (event) => {
    switch (event.kind) {
      case "text":
        return tell(...control.promptWasRead(), ...outputOf(event.text, prints));
      case "progress":
        hasWrittenTag ||= hasTag(event.text);
        return tell({ kind: "note", text: event.text });
      case "message": {
        const { message } = event;
        const fits = JSON.stringify(message).length <= MAX_MESSAGE_CHARS;
        return tell(fits ? event : { ...event, message: { type: message.type, truncated: true } });
      }
      case "tool_call": {
        const call = { callId: `${job.spanId}-${++calls}`, name: event.name, detail: event.detail };
        openCalls.set(event.id, { call, startedMs: clock.nowMs() });
        return tell(...control.promptWasRead(), { kind: "tool_call", ...call });
      }
      case "tool_result": {
        const open = openCalls.get(event.id);
        if (!open) return;
        openCalls.delete(event.id);
        const kept = event.output.slice(0, MAX_TOOL_OUTPUT_CHARS).toWellFormed();
        const output = kept.length < event.output.length ? `${kept}…` : kept;
        const durationMs = clock.nowMs() - open.startedMs;
        return tell({
          kind: "tool_result",
          ...open.call,
          output,
          isError: event.isError,
          durationMs,
        });
      }
      case "delivered":
        return tell(event);
      case "spending":
        return tell({ kind: "spend", spend: spendOf(event), conversation: event.conversation });
    }
  };

  const reserve = async () => confine(await supervisor.reserve());
  const { fallbackHistory } = work;
  const turn = await withSavedConversations(backend, { saved, fallbackHistory, reserve, report })
    .runTurn(slot, control.equip({ ...context, ...work, holdsTag: hasTag }, work), observe);
  return { kind: "turn", turn, hasWrittenTag };
}

function outputOf(text: string, prints: PrintScanner): Progress[] {
  const printed = prints.push(text).map((content) => ({ kind: "print", content } as const));
  return [{ kind: "output", text }, ...printed];
}

/** Converts the usage to the shape that the user's workers report. */
function spendOf({ costUsd, isCostEstimated, pricedAs, usage }: Spending): Spend {
  return {
    costUsd,
    isCostEstimated,
    pricedAs,
    usage: usage && {
      model: usage.model,
      input_tokens: usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
      output_tokens: usage.outputTokens,
      input_details: { cache_read: usage.cacheReadTokens, cache_write: usage.cacheWriteTokens },
    },
  };
}
