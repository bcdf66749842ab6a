import type { Timer } from "../store/timers.ts";
import type { Tx } from "./engine.ts";

/** Sets the step's timer of that kind, or moves it. */
export function setTimer(tx: Tx, timer: Timer): void {
  tx.store.timers.set.run(timer);
  tx.announce("timers");
}
