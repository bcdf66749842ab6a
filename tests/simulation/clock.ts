/** Its alarms ring only when told to, so a timer may be late by any number of commands. */
export function manualClock() {
  let nowMs = Date.UTC(2027, 0, 4, 9);
  const alarms = new Set();
  return {
    nowMs: () => nowMs,
    alarm(atMs, wake) {
      const alarm = { atMs, wake };
      alarms.add(alarm);
      return () => void alarms.delete(alarm);
    },
    pass: (durationMs) => void (nowMs += durationMs),
    passToNextAlarm() {
      if (alarms.size > 0) nowMs = Math.max(nowMs, Math.min(...[...alarms].map((one) => one.atMs)));
    },
    ring() {
      for (const alarm of [...alarms]) {
        if (alarm.atMs <= nowMs && alarms.delete(alarm)) alarm.wake();
      }
    },
  };
}
