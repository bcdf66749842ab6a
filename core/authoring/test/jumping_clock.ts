import { type Clock, systemClock } from "../../base/clock.ts";

export interface JumpingClock extends Clock {
  jumpTo(atMs: number): void;
}

/** Real time plus the jumps so far. A script that runs between two jumps is timed as in any run. */
export function jumpingClock(): JumpingClock {
  let aheadMs = 0;
  const resets = new Set<() => void>();
  const nowMs = () => systemClock.nowMs() + aheadMs;
  return {
    nowMs,
    onSuspension: systemClock.onSuspension,
    alarm(atMs, wake) {
      const set = () =>
        systemClock.alarm(atMs - aheadMs, () => {
          resets.delete(reset);
          wake();
        });
      const reset = () => {
        cancel();
        cancel = set();
      };
      let cancel = set();
      resets.add(reset);
      return () => {
        resets.delete(reset);
        cancel();
      };
    },
    jumpTo(atMs) {
      aheadMs += Math.max(0, atMs - nowMs());
      for (const reset of resets) reset();
    },
  };
}
