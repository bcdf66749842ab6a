// What reaches a run from outside: events, signals, answers and messages.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { Actor } from "../base/actor.ts";
import { toStorable } from "../base/json.ts";
import type { Core } from "../core.ts";
import type { SentAnswer } from "../engine/asks/answers.ts";
import { answerAsk, askOf, findAsk, pendingAsk } from "../engine/asks/asks.ts";
import type { MultipartForm } from "../engine/asks/multipart.ts";
import { answerWithFiles } from "../engine/asks/uploads.ts";
import { publish, type Receipt, type Signal, signal } from "../engine/events.ts";
import { tellAgent } from "../engine/messages.ts";
import { getRun } from "../engine/runs.ts";

export { answerText } from "../engine/asks/choices.ts";

/** Delivers an event to a run that waits for it, or parks it for one. */
export async function publishEvent(
  { runtime, tracing }: Core,
  project: string,
  key: string,
  sent: Signal,
  by: Actor,
): Promise<Reply.Receipt> {
  return await runtime.engine.command((tx) => {
    tracing.audit.writeWith(tx, { action: "publish_event", project });
    return receiptToWire(publish(tx, project, key, sent));
  }, by);
}

/** Delivers an event to one of a run's waits. An event named for an ask answers that ask. */
export function signalRun(
  { runtime, tracing }: Core,
  runId: string,
  sent: Signal & { key?: string; stepKey?: string; choice?: string },
  by: Actor,
  /** Throws unless the caller may also send what is no answer. */
  checkMaySignal: (project: string) => void,
): Promise<Reply.Receipt> {
  return runtime.engine.command((tx) => {
    const run = getRun(tx.store, runId);
    const waits = tx.store.waits.fitting.all({ ...sent, runId, nowMs: tx.nowMs });
    if (waits.some(({ kind }) => kind !== "ask")) checkMaySignal(run.project);
    const action = findAsk(tx.store, runId, sent.event) ? "answer_ask" : "signal_run";
    tracing.audit.writeWith(tx, { action, project: run.project, resource: runId });
    return receiptToWire(signal(tx, run, sent));
  }, by);
}

export async function answer(
  { runtime: { engine, remote }, uploadCaps }: Core,
  runId: string,
  askId: string,
  sent: SentAnswer | MultipartForm,
  by: Actor,
): Promise<Reply.Answered> {
  if ("body" in sent) {
    const ask = askOf(engine.store, pendingAsk(engine.store, runId, askId, engine.clock.nowMs()));
    await answerWithFiles(engine, remote.files, ask, sent, uploadCaps, by);
  } else await engine.command((tx) => answerAsk(tx, runId, askId, sent), by);
  return { run_id: runId, ask_id: askId, status: "resumed" };
}

/** Resolves once the message is stored. The journal says when the model has it. */
export async function tell(
  { runtime }: Core,
  runId: string,
  { text, agent }: { text: string; agent: string },
  by: Actor,
): Promise<Reply.Told> {
  const id = await runtime.engine.command(
    (tx) => tellAgent(tx, runId, agent, toStorable(text)),
    by,
  );
  return { run_id: runId, agent_id: agent, message_id: id };
}

function receiptToWire({ outcome, eventId }: Receipt): Reply.Receipt {
  return { outcome, event_id: eventId };
}
