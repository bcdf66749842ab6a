// What a person tells an agent. A message is stored first, and each turn of the agent is given it
// until one has read it and has ended with its conversation kept. So a crash may repeat a message,
// but cannot lose one.

import { RaylineError } from "../base/errors.ts";
import type { AttemptRef } from "../store/attempts.ts";
import type { Message } from "../store/control.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "./engine.ts";
import { nextSeq, record } from "./journal.ts";
import { getRun } from "./runs.ts";

const MAX_WAITING_MESSAGES = 100;

/** Gives the message's id, which is unique in the run. */
export function tellAgent(tx: Tx, runId: string, agentId: string, text: string): number {
  const { store, forms } = tx;
  const run = forms[getRun(store, runId).form].describe(store, runId);
  const agent = run.agent(agentId);
  if (!agent || agent.status === "ended") {
    const others = run.agents(MAX_WAITING_MESSAGES)?.filter(({ status }) => status !== "ended");
    throw new RaylineError({
      code: agent ? "conflict" : "not_found",
      message: agent
        ? `The agent "${agentId}" of run "${runId}" has ended`
        : `Run "${runId}" has no agent "${agentId}"`,
      hint: others?.length
        ? `Name one of: ${others.map(({ id }) => id).join(", ")}`
        : "Only an agent of a state run that has not ended can be told anything",
    });
  }
  if (store.messages.ofAgent.all({ runId, agentId }).length >= MAX_WAITING_MESSAGES) {
    throw new RaylineError({
      code: "conflict",
      message: `The agent "${agentId}" already has ${MAX_WAITING_MESSAGES} messages to read`,
      hint: "Wait until it has finished a turn",
    });
  }
  return addMessage(tx, runId, agentId, text);
}

export function addMessage(tx: Tx, runId: string, agentId: string, text: string): number {
  const seq = nextSeq(tx.store, runId);
  tx.store.messages.insert.run({ runId, agentId, seq, text });
  const payload = { agent_id: agentId, message_id: seq, text, by: tx.by?.name };
  record(tx, runId, { kind: "message_told", payload });
  tx.announce(`control:${runId}`);
  return seq;
}

export function messagesFor(store: Store, { runId, agentId = "" }: AttemptRef): Message[] {
  return store.messages.ofAgent.all({ runId, agentId });
}

export function noteDelivery(tx: Tx, { id, runId, agentId = "" }: AttemptRef, seq: number): void {
  const message = tx.store.messages.bySeq.get({ runId, agentId, seq });
  if (!message) return;
  tx.store.messages.markDelivered.run({ ...message, attemptId: id });
  if (message.attemptId !== undefined) return;
  const payload = { agent_id: agentId, message_id: seq, text: message.text };
  record(tx, runId, { kind: "message_delivered", payload });
}

/** Call when the turn has ended in a conversation that its agent goes on with. */
export function forgetDelivered({ store }: Tx, { id, runId, agentId = "" }: AttemptRef): void {
  store.messages.deleteDelivered.run({ runId, agentId, attemptId: id });
}
