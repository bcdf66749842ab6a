import type { Clock } from "../../clock.ts";

export interface SilenceWatch {
  /** Ends the silence. The next one begins when `handling` settles. */
  interrupt(handling: void | Promise<void>): Promise<void>;
  cancel(): void;
}

/** Calls `onTimeout` after `limitMs` of silence; 0 is no limit. */
export function watchSilence(clock: Clock, limitMs: number, onTimeout: () => void): SilenceWatch {
  let silentSinceMs = clock.nowMs();
  let beingHandled = 0;

  // One alarm that moves on when it rings costs less than a new one for each chunk of output.
  function check(): void {
    const deadlineMs = (beingHandled > 0 ? clock.nowMs() : silentSinceMs) + limitMs;
    if (deadlineMs <= clock.nowMs()) onTimeout();
    else cancelAlarm = clock.alarm(deadlineMs, check);
  }
  let cancelAlarm = limitMs > 0 ? clock.alarm(silentSinceMs + limitMs, check) : undefined;

  return {
    async interrupt(handling) {
      silentSinceMs = clock.nowMs();
      if (!handling) return;
      beingHandled++;
      try {
        await handling;
      } finally {
        beingHandled--;
        silentSinceMs = clock.nowMs();
      }
    },
    cancel: () => cancelAlarm?.(),
  };
}
