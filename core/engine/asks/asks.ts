import { broken } from "./constraints.ts";
import type { AskFile } from "./folder.ts";
import type { Tx } from "../engine.ts";
import { deliver } from "../waits.ts";
import { RaylineError } from "../../base/errors.ts";
import { textOf } from "../../base/json.ts";
import type { Attempt } from "../../store/attempts.ts";
import type { Store } from "../../store/store.ts";
import type { Wait } from "../../store/waits.ts";
import { agentIdOf, type PutAsk } from "../../forms/state/agent.ts";
import { convertAsk } from "../../forms/state/stored_paths.ts";

export interface OpenAsk extends PutAsk {
  runId: string;
  agentId: string;
  expiresMs?: number;
}

export interface SettledAsk extends OpenAsk {
  /** Unset if it timed out. */
  answer?: string;
  settledMs: number;
}

/** Oldest first. */
export function openAsks(store: Store, runId: string): OpenAsk[] {
  return store.waits.ofRun.all({ runId }).filter(({ key }) => key === undefined).map((wait) =>
    askOf(store, wait)
  );
}

export function askOf(
  store: Store,
  { detail, runId, stepKey, expiresMs }: Pick<Wait, "detail" | "runId" | "stepKey" | "expiresMs">,
): OpenAsk {
  const ask = convertAsk(detail as PutAsk, store.paths.toAbsolute);
  return { ...ask, runId, agentId: agentIdOf(stepKey), expiresMs };
}

export function pendingAsk(store: Store, runId: string, askId: string, nowMs: number): Wait {
  const wait = store.waits.openOn.get({ runId, event: askId, nowMs });
  if (wait && wait.key === undefined) return wait;
  const message =
    `Run "${runId}" is not waiting on "${askId}". It may have been answered, or have timed out`;
  throw broken("input_not_pending", message);
}

export function answerAsk(
  tx: Tx,
  runId: string,
  askId: string,
  answer: string,
  uploaded?: AskFile[],
): void {
  const wait = pendingAsk(tx.store, runId, askId, tx.nowMs);
  deliver(tx, { ...wait, detail: { ...wait.detail, uploaded } }, askId, answer);
}

/** Oldest first. */
export function settledAsks(store: Store, runId: string): SettledAsk[] {
  return store.attempts.settledAsks.all({ runId }).map((attempt) => settledAskOf(store, attempt));
}

/** How it last closed, since a retry puts an ask that timed out again. */
export function settledAsk(store: Store, runId: string, askId: string): SettledAsk {
  const attempt = store.attempts.settledAsk.get({ runId, askId });
  if (attempt) return settledAskOf(store, attempt);
  const message = `Run "${runId}" has no ask "${askId}" that was answered or timed out`;
  throw new RaylineError({ code: "not_found", message });
}

/** Open or settled. */
export function findAsk(store: Store, runId: string, askId: string): OpenAsk | undefined {
  const wait = store.waits.openOn.get({ runId, event: askId, nowMs: 0 });
  if (wait && wait.key === undefined) return askOf(store, wait);
  const attempt = store.attempts.settledAsk.get({ runId, askId });
  return attempt && settledAskOf(store, attempt);
}

function settledAskOf(
  store: Store,
  { input, output, runId, stepKey, createdMs }: Attempt,
): SettledAsk {
  const ask = askOf(store, { detail: input as PutAsk, runId, stepKey });
  return {
    ...ask,
    answer: output === undefined ? undefined : textOf(output),
    settledMs: createdMs,
  };
}
