// An ask is a wait for a person. Its attempt holds the question, and then the answer.

import { z } from "zod";
import { RaylineError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import type { Attempt, Step } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import type { Wait } from "../../store/waits.ts";
import type { Tx } from "../engine.ts";
import { deliver, openWait } from "../waits.ts";
import { answerOutput, type SentAnswer } from "./answers.ts";
import { breach } from "./constraints.ts";
import { checkMayAnswer, Who } from "./who.ts";

const AskFile = z.object({ name: z.string(), size: z.number(), contentType: z.string() });
const MediaTypes = z.array(z.string());

/** What an ask shows and accepts. */
export const AskFiles = z.object({
  mode: z.enum(["slot", "bucket", "display_only"]),
  slots: z.array(z.object({ name: z.string(), mime: MediaTypes })),
  bucket: z.object({
    maxCount: z.number().optional(),
    maxFileBytes: z.number().optional(),
    maxTotalBytes: z.number().optional(),
    mime: MediaTypes,
  }).optional(),
  display: z.array(z.object({ path: z.string(), label: z.string() })),
});
export type AskFiles = z.infer<typeof AskFiles>;

/** An ask as it is stored. `next` and `timeoutNext` name states, in a form that has them. */
export const StoredAsk = z.object({
  id: z.string(),
  question: z.string(),
  choices: z.array(z.object({ label: z.string(), next: z.string().optional() })).optional(),
  /** A JSON Schema, which the answer's `value` must fit. */
  schema: z.custom<Json>().optional(),
  /** The names of those who may answer. Unset is anyone with the `answer` scope. */
  who: Who.optional(),
  /** What its attempt ends with: the answer as one text, which is the default, or an `Answer`. */
  output: z.enum(["text", "fields"]).optional(),
  next: z.string().optional(),
  timeoutNext: z.string().optional(),
  timeout: z.object({ text: z.string(), durationMs: z.number() }).optional(),
  files: AskFiles.optional(),
  /** Whether the run's changes so far are shown beside the question. */
  showsDiff: z.literal(true).optional(),
  /** Where its files are. One that has no folder takes none. */
  folder: z.string().optional(),
  displayed: z.array(AskFile).optional(),
  /** Set once it has been answered with a form. */
  uploaded: z.array(AskFile).optional(),
  answeredBy: z.string().optional(),
});
export type StoredAsk = z.infer<typeof StoredAsk>;

export interface OpenAsk extends StoredAsk, Pick<Step, "runId" | "stepKey" | "nodeId"> {
  agentId: string;
  openedMs: number;
  expiresMs?: number;
}

export interface SettledAsk extends OpenAsk {
  /** Unset if it timed out. */
  answer?: Json;
  settledMs: number;
}

export function addAsk(tx: Tx, step: Step, ask: StoredAsk, expiresMs: number | undefined): void {
  const input = { ...ask, folder: ask.folder && tx.store.paths.toStored(ask.folder) };
  openWait(tx, { ...step, kind: "ask", event: ask.id, who: ask.who?.join(), expiresMs, input });
}

/** An ask as a definition or code puts it. `QuestionFields` checks it at the border. */
export interface Question {
  question: string;
  choices?: string[];
  schema?: Json;
  who?: string[];
  timeoutMs?: number;
}

/**
 * Opens an ask whose id is its step's key. Its attempt succeeds with an `Answer` as its output, or
 * fails with `isTimeout`.
 */
export function askQuestion(
  tx: Tx,
  step: Step,
  { question, choices, schema, who, timeoutMs }: Question,
): void {
  const labelled = choices?.map((label) => ({ label }));
  const ask = {
    id: step.stepKey,
    question,
    choices: labelled,
    schema,
    who,
    output: "fields",
  } as const;
  addAsk(tx, step, ask, timeoutMs === undefined ? undefined : tx.nowMs + timeoutMs);
}

/** Oldest first. */
export function openAsks(store: Store, runId: string): OpenAsk[] {
  return store.waits.ofRun.all({ runId }).filter(({ kind }) => kind === "ask")
    .map((wait) => askOf(store, wait));
}

export function askOf(store: Store, wait: Wait): OpenAsk {
  return { ...askOfAttempt(store, store.attempts.byId.one(wait)), expiresMs: wait.expiresMs };
}

function askOfAttempt({ paths }: Store, attempt: Attempt): OpenAsk {
  const { input, runId, stepKey, agentId = "", nodeId, createdMs: openedMs } = attempt;
  const ask = StoredAsk.parse(input);
  return {
    ...ask,
    folder: ask.folder && paths.toAbsolute(ask.folder),
    runId,
    stepKey,
    agentId,
    nodeId,
    openedMs,
  };
}

export function pendingAsk(store: Store, runId: string, askId: string, nowMs: number): Wait {
  const wait = store.waits.openAsk.get({ runId, askId, nowMs });
  if (wait) return wait;
  const message =
    `Run "${runId}" is not waiting on "${askId}". It may have been answered, or have timed out`;
  throw breach("input_not_pending", message);
}

/** Every answer comes through here. `eventId` is set if it came as a signal. */
export function answerAsk(
  tx: Tx,
  runId: string,
  askId: string,
  { uploaded, eventId = askId, ...sent }: SentAnswer & Pick<StoredAsk, "uploaded"> & {
    eventId?: string;
  },
): void {
  const { attempts } = tx.store;
  const wait = pendingAsk(tx.store, runId, askId, tx.nowMs);
  const { input } = attempts.inputOf.one(wait);
  const ask = StoredAsk.parse(input);
  checkMayAnswer(tx.by, ask.who);
  const answeredBy = tx.by?.name;
  const output = answerOutput(ask, sent, answeredBy);
  attempts.setInput.run({ ...wait, input: { ...ask, uploaded, answeredBy } });
  deliver(tx, wait, { id: eventId, by: answeredBy }, output);
}

/** Oldest first. */
export function settledAsks(store: Store, runId: string): SettledAsk[] {
  return store.attempts.settledAsks.all({ runId }).map((attempt) => settledAskOf(store, attempt));
}

/** Its latest ending. There can be several, since a retry reopens an ask that timed out. */
export function settledAsk(store: Store, runId: string, askId: string): SettledAsk {
  const attempt = store.attempts.settledAsk.get({ runId, askId });
  if (attempt) return settledAskOf(store, attempt);
  const message = `Run "${runId}" has no ask "${askId}" that was answered or timed out`;
  throw new RaylineError({ code: "not_found", message });
}

/** Open or settled. */
export function findAsk(store: Store, runId: string, askId: string): OpenAsk | undefined {
  const wait = store.waits.openAsk.get({ runId, askId, nowMs: 0 });
  if (wait) return askOf(store, wait);
  const attempt = store.attempts.settledAsk.get({ runId, askId });
  return attempt && settledAskOf(store, attempt);
}

function settledAskOf(store: Store, attempt: Attempt): SettledAsk {
  const { output: answer, endedMs: settledMs = 0 } = attempt;
  return { ...askOfAttempt(store, attempt), answer, settledMs };
}
