import type { Timer } from "../store/timers.ts";
import type { Tx } from "./engine.ts";

/** Sets the step's timer of that kind, or moves it. */
export function setTimer(tx: Tx, timer: Timer): void {
  tx.store.timers.set.run(timer);
  tx.announce("timers");
}

/** For a form with more to do than fits one command. It is told `continued` in a later one. */
export function continueLater(tx: Tx, runId: string): void {
  setTimer(tx, { runId, stepKey: "", kind: "continue", dueMs: tx.nowMs });
}
