/** A clock that moves only when a test moves it. */
export function fakeClock(startMs = Date.UTC(2027, 0, 4, 9)) {
  let nowMs = startMs;
  const alarms = new Set();
  const suspensionListeners = new Set();
  const setBackListeners = new Set();

  function ring() {
    for (const alarm of [...alarms].sort((a, b) => a.atMs - b.atMs)) {
      if (alarm.atMs <= nowMs && alarms.delete(alarm)) alarm.wake();
    }
  }

  return {
    nowMs: () => nowMs,
    alarm(atMs, wake) {
      const alarm = { atMs, wake };
      alarms.add(alarm);
      if (atMs <= nowMs) setImmediate(ring);
      return () => void alarms.delete(alarm);
    },
    onSuspension(listener) {
      suspensionListeners.add(listener);
      return () => void suspensionListeners.delete(listener);
    },
    /** Time passes while the process does not run. */
    suspend(durationMs) {
      nowMs += durationMs;
      for (const listener of suspensionListeners) listener(durationMs);
      ring();
    },
    onSetBack(listener) {
      setBackListeners.add(listener);
      return () => void setBackListeners.delete(listener);
    },
    setBack(durationMs) {
      nowMs -= durationMs;
      for (const listener of setBackListeners) listener();
    },
    hasAlarms: () => alarms.size > 0,
    advance(durationMs) {
      nowMs += durationMs;
      ring();
    },
    /** Time passes, and the alarms are late. */
    slip(durationMs) {
      nowMs += durationMs;
    },
  };
}
