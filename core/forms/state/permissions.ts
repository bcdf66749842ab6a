// When a state's turn may ask a person for permission, and what its agent is while it does.

import { askFolderOf } from "../../engine/asks/folder.ts";
import { requestPermission, unspentAnswers } from "../../engine/asks/permissions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { AttemptRef } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import type { Progress, TurnWork } from "../../worker/work_source.ts";
import { agentAt, saveAgent } from "./agent.ts";
import { recordEvent } from "./events.ts";
import { newAskId } from "./interpreter/suspension.ts";
import type { PromptState } from "./scopes/scope.ts";
import type { Settings } from "./settings.ts";

/** With --on-ask=pause the answer comes to another process, so this one has nothing to wait for. */
const WAIT_MS = { wait: 5 * 60_000, pause: 0, reject: undefined };

export function permissionsOf(
  settings: Settings,
  state: PromptState,
): Pick<TurnWork, "skipPermissions" | "permissionWaitMs"> {
  const skipPermissions = settings.skipPermissions && state.permissions !== "ask";
  return {
    skipPermissions,
    permissionWaitMs: skipPermissions ? undefined : WAIT_MS[settings.onAsk],
  };
}

export function permissionRequested(
  tx: Tx,
  attempt: AttemptRef,
  progress: Progress & { kind: "permission_request" },
): void {
  const agent = agentAt(tx.store, attempt);
  const id = newAskId(agent, tx);
  const folder = askFolderOf(agent.location.taskFolder, id);
  const ask = requestPermission(tx, attempt, progress, { id, folder });
  if (!ask) return;
  saveAgent(tx.store, attempt.runId, { ...agent, status: "asking" });
  recordEvent(tx, attempt.runId, {
    kind: "agent_ask_started",
    agent_id: agent.id,
    ask_id: id,
    prompt: ask.question,
    next_state: agent.location.state,
    timeout: "",
    choices: ask.choices?.map(({ label }) => label) ?? [],
  });
}

export function permissionClosed(tx: Tx, attempt: AttemptRef, askId: string): void {
  const agent = agentAt(tx.store, attempt);
  saveAgent(tx.store, attempt.runId, { ...agent, status: "working" });
  recordEvent(tx, attempt.runId, { kind: "agent_ask_resumed", agent_id: agent.id, ask_id: askId });
}

/** Ends the prompt of a turn that goes on after its process was stopped at a request. */
export function lateAnswerNote(store: Store, attempt: AttemptRef): string {
  const last = unspentAnswers(store, attempt).at(-1);
  if (!last) return "";
  const verdict = last.answer === "deny"
    ? "They denied it. Do not try it another way."
    : "They allowed it. Make that call again, with exactly the same input.";
  return `\n\nYour last call that needed a person's permission did not run, since you were ` +
    `stopped while you waited for them. ${verdict}`;
}
