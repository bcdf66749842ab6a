import type { Clock } from "../../base/clock.ts";

/** After a suspension, the time to read what the step printed meanwhile. */
const CATCH_UP_MS = 1000;

export interface SilenceWatch {
  /** Ends the silence. The next one begins when `handling` settles. */
  interrupt(handling: void | Promise<void>): Promise<void>;
  cancel(): void;
}

/** Calls `onTimeout` after `limitMs` of silence while we were listening; 0 is no limit. */
export function watchSilence(clock: Clock, limitMs: number, onTimeout: () => void): SilenceWatch {
  let deadlineMs = clock.nowMs() + limitMs;
  let beingHandled = 0;
  const restart = (): void => void (deadlineMs = clock.nowMs() + limitMs);

  // Setting the alarm again when it fires is cheaper than resetting it for each chunk of output.
  function check(): void {
    // Reading the clock may report a suspension, which moves the deadline.
    const nowMs = clock.nowMs();
    if (beingHandled > 0) restart();
    if (deadlineMs <= nowMs) onTimeout();
    else cancelAlarm = clock.alarm(deadlineMs, check);
  }
  function extendDeadline(durationMs: number): void {
    deadlineMs = Math.max(deadlineMs + durationMs, clock.nowMs() + Math.min(limitMs, CATCH_UP_MS));
  }
  let cancelAlarm = limitMs > 0 ? clock.alarm(deadlineMs, check) : undefined;
  const stopListening = limitMs > 0 ? clock.onSuspension?.(extendDeadline) : undefined;

  return {
    async interrupt(handling) {
      restart();
      if (!handling) return;
      beingHandled++;
      try {
        await handling;
      } finally {
        beingHandled--;
        restart();
      }
    },
    cancel() {
      cancelAlarm?.();
      stopListening?.();
    },
  };
}
