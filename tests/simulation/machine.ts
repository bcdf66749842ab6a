import { createEngine, DEFAULT_TUNING, mayClear } from "../../core/engine/engine.ts";
import { startTimerLoop } from "../../core/engine/timer_loop.ts";
import { Runner } from "../../core/states/runner/runner.ts";
import { servedStateForm } from "../../core/states/served_launch.ts";
import { stepForm } from "../../core/steps/form.ts";
import { openStore } from "../../core/store/store.ts";

export const LAUNCH_DEFAULTS = {
  workDir: "/work",
  settingsFor: () => ({
    taskFolderPattern: "/tasks/{{workflow_id}}/{{agent_id}}",
    timeoutSeconds: 0,
    skipPermissions: false,
    waitForUsageLimit: true,
  }),
};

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

/** One life of a daemon: the real store, engine, forms and timer loop, on a disk that can fail. */
export async function boot({ folder, clock, dice, ledger, plant }) {
  const store = openStore(folder.path("runs.db"));
  const forms = { state: servedStateForm(LAUNCH_DEFAULTS), step: { ...stepForm } };
  plant?.({ store, forms });

  const { transact } = store;
  const unsettled = [];
  store.transact = (work) => {
    const done = transact(work);
    unsettled.push(done.catch(() => {}));
    return done;
  };

  const engine = createEngine({
    store,
    clock,
    random: dice,
    forms,
    tuning: { ...DEFAULT_TUNING, maxPrompts: 3, maxStepRepeats: 4 },
    report: (error) => mayClear(error) || ledger.faults.push(error),
  });
  engine.observers.add((entry) => ledger.journal.push(entry));
  const timerLoop = startTimerLoop(engine);
  const supervisor = { endLeftover: () => Promise.resolve() };
  await new Runner({ engine, scratchDir: folder.path("scratch") }, supervisor).recover();

  return {
    engine,
    /** The commands that are queued do all their work, and then their commit is lost. */
    failCommit: () =>
      store.transact(() => {
        throw Object.assign(new Error("disk I/O error"), { code: "ERR_SQLITE_ERROR" });
      }),
    async settle() {
      while (unsettled.length > 0) {
        await Promise.all(unsettled.splice(0));
        await new Promise((resolve) => setImmediate(resolve));
      }
    },
    async stop() {
      await timerLoop[Symbol.asyncDispose]();
      store[Symbol.dispose]();
    },
  };
}
