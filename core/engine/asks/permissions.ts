// A turn's request for permission, as an ask.
//
//   the worker sends a request -> a stored answer fits it, or an ask opens
//   a person answers           -> the answer is stored
//   a worker that waits for it -> is given it, which spends it
//
// The ask outlives the process. A turn that was stopped while it waited is not queued again until
// the answer has come, and its next attempt spends that answer by making the same call.

import { sha256 } from "../../base/ids.ts";
import { canonicalJson } from "../../base/json.ts";
import type { AttemptRef, Step } from "../../store/attempts.ts";
import { type Permission, PERMISSION_CHOICES } from "../../store/control.ts";
import type { Store } from "../../store/store.ts";
import type { PermissionRequest } from "../../worker/agents/backend.ts";
import type { Control } from "../../worker/work_source.ts";
import type { AttemptFailure } from "../attempts.ts";
import type { Tx } from "../engine.ts";
import { tellForm } from "../form.ts";
import { enterAttempt, releasePlaces } from "../limits/places.ts";
import { addMessage } from "../messages.ts";
import { withdraw } from "../waits.ts";
import { addAsk, type StoredAsk } from "./asks.ts";
import { pickChoice } from "./choices.ts";
import { permissionQuestion } from "./permission_question.ts";

const CHOICES = PERMISSION_CHOICES.map((label) => ({ label }));

/** The turn stopped before a call that it had not made, so it can go on from there at no cost. */
const STOPPED_WAITING: AttemptFailure = {
  cause: "unfinished",
  error: { message: "stopped while it waited for a person's permission" },
  work: "kept",
};

/** Gives the ask, if one had to be opened. */
export function requestPermission(
  tx: Tx,
  turn: AttemptRef,
  { requestId, request }: { requestId: number; request: PermissionRequest },
  identity: Pick<StoredAsk, "id" | "folder">,
): StoredAsk | undefined {
  const { permissions, waits, attempts } = tx.store;
  const { id: attemptId, runId, stepKey, nodeId, agentId } = turn;
  const callHash = sha256(canonicalJson(request));
  const row = { runId, stepKey, attemptId, requestId, callHash };
  tx.announce(`control:${runId}`);

  const stored = permissions.ofStep.all(turn).find((one) =>
    one.answer && one.callHash === callHash
  );
  if (stored) return void permissions.repeat.run({ ...row, id: stored.id });
  if (permissions.allowedAlways.get(row)) {
    return void permissions.insert.run({ ...row, answer: "allow" });
  }
  const ask = { ...identity, question: permissionQuestion(request), choices: CHOICES };
  const prefix = `${stepKey}/permission `;
  const number = attempts.countOfSteps.one({ runId, prefix }).count + 1;
  const step = { runId, stepKey: `${prefix}${number}`, nodeId, agentId };
  addAsk(tx, { ...step, calledWorkflow: attempts.byId.one(turn).calledWorkflow }, ask, undefined);
  permissions.insert.run({ ...row, waitId: waits.byStep.one(step).id });
  releasePlaces(tx, { runId, attemptId });
  return ask;
}

/** `text` has been checked against the choices, and the ask has closed. */
export function answerPermission(
  tx: Tx,
  permission: Permission,
  askId: string,
  text: string,
): void {
  const { permissions, attempts } = tx.store;
  const { id, runId } = permission;
  const { label, comment } = pickChoice(CHOICES, text)!;
  const turn = attempts.byId.one({ id: permission.attemptId });
  permissions.answer.run({ id, answer: label });
  if (label === "always") permissions.allowAlways.run(permission);
  tellForm(tx, runId, { kind: "permission_closed", attempt: turn, askId });
  if (comment.trim()) addMessage(tx, runId, turn.agentId ?? "", comment);
  if (turn.endedMs !== undefined) tellForm(tx, runId, { kind: "retry_due", attempt: turn });
  else if (enterAttempt(tx, turn.id)) tx.announce(`control:${runId}`);
}

/** The request that the turn's process waits on, if any. */
export function requestOf(store: Store, turn: AttemptRef): Permission | undefined {
  return store.permissions.ofStep.all(turn).find(({ attemptId }) => attemptId === turn.id);
}

/** For a worker that still waits. Once this is committed, the same call needs a new answer. */
export function spendAnswer({ store }: Tx, turn: AttemptRef): Control | undefined {
  const { id, requestId = 0, answer } = requestOf(store, turn) ?? {};
  if (id === undefined || !answer) return undefined;
  // The turn gave up its places in shared limits when it asked, and needs them again to go on.
  if (store.limitQueues.waiter.get({ runId: turn.runId, attemptId: turn.id })) return undefined;
  store.permissions.delete.run({ id });
  return { kind: "answer", requestId, isAllowed: answer !== "deny" };
}

/** The answers that came after the step's process had gone. */
export function unspentAnswers(store: Store, step: Step): Permission[] {
  return store.permissions.ofStep.all(step).filter(({ answer }) => answer);
}

export function awaitsPermission(store: Store, step: Pick<Step, "runId" | "stepKey">): boolean {
  return store.permissions.ofStep.all(step).some((one) => openWaitOf(store, one));
}

/**
 * Call as a turn ends. Only one that was stopped keeps its ask open, and is given another failure
 * to record. After any other ending, nothing would make the call.
 */
export function endRequests(
  tx: Tx,
  turn: AttemptRef,
  failure: AttemptFailure | undefined,
): AttemptFailure | undefined {
  const permission = requestOf(tx.store, turn);
  if (!permission) return undefined;
  const wasStopped = failure?.cause === "interrupted" || failure?.cause === "lost";
  // A turn whose work was lost begins again, and would repeat the calls that came before this one.
  if (wasStopped && (failure.hasSavedWork || !turn.mayHaveActed)) return STOPPED_WAITING;
  const wait = openWaitOf(tx.store, permission);
  tx.store.permissions.delete.run(permission);
  if (wait) {
    withdraw(tx, wait, "the turn ended before anyone answered");
    tellForm(tx, turn.runId, { kind: "permission_closed", attempt: turn, askId: wait.event });
  }
}

function openWaitOf({ waits }: Store, { waitId }: Permission) {
  return waitId === undefined ? undefined : waits.byId.get({ id: waitId });
}
