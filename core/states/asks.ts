import type { Tx } from "../engine/engine.ts";
import { getRun } from "../engine/runs.ts";
import { deliver } from "../engine/waits.ts";
import { RaylineError } from "../errors.ts";
import type { Store } from "../store/store.ts";
import { agentIdOf } from "./agent.ts";
import type { Ask } from "./language/move.ts";

export interface OpenAsk extends Ask {
  id: string;
  runId: string;
  agentId: string;
  createdMs: number;
  expiresMs?: number;
}

/** Oldest first. */
export function openAsks(store: Store, runId: string): OpenAsk[] {
  return store.waits.ofRun.all({ runId }).map((wait) => ({
    ...wait.detail as Ask,
    id: wait.event,
    runId,
    agentId: agentIdOf(wait.stepKey),
    createdMs: wait.createdMs,
    expiresMs: wait.expiresMs,
  }));
}

export function answerAsk(tx: Tx, runId: string, askId: string, answer: string): void {
  getRun(tx.store, runId);
  const wait = tx.store.waits.openOn.get({ runId, event: askId, nowMs: tx.nowMs });
  if (!wait) {
    throw new RaylineError({
      code: "not_found",
      message: `Run "${runId}" is not waiting on "${askId}"`,
      hint: "The ask may have been answered, or have timed out",
    });
  }
  deliver(tx, wait, askId, answer);
}
