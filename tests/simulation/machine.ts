import { LiveOutput } from "../../core/engine/live_output.ts";
import { createEngine, DEFAULT_TUNING, mayClear } from "../../core/engine/engine.ts";
import { LocalQueue } from "../../core/engine/local_queue.ts";
import { startTimerLoop } from "../../core/engine/timer_loop.ts";
import { Runner } from "../../core/forms/state/runner/runner.ts";
import { servedStateForm } from "../../core/forms/state/served_launch.ts";
import { stepForm } from "../../core/forms/step/form.ts";
import { openStore } from "../../core/store/store.ts";
import { unreliableDisk } from "./disk.ts";

const TUNING = { ...DEFAULT_TUNING, maxPrompts: 3, maxStepRepeats: 4 };

/** One life of a daemon: the real store, engine, forms and timer loop, on a disk that can fail. */
export async function boot(world) {
  const { folder, clock, ids, spareIds, fate, ledger, plant, skipsUndone, isSoleWriter } = world;
  const store = openStore(folder.path("runs.db"), { isSoleWriter });
  const launchDefaults = {
    workDir: folder.dir,
    settingsFor: () => ({
      taskFolderPattern: folder.path("tasks"),
      timeoutSeconds: 0,
      skipPermissions: false,
      waitForUsageLimit: true,
    }),
  };
  const forms = { state: servedStateForm(launchDefaults), step: { ...stepForm } };
  plant?.({ store, forms });

  let idSource = ids;
  const engine = createEngine({
    store,
    clock,
    random: { hex: (digits) => idSource.hex(digits) },
    forms,
    tuning: TUNING,
    report: (error) => mayClear(error) || ledger.faults.push(error),
  });
  engine.observers.add(ledger.journalled);

  function offTheRecord(work) {
    const { localQueue } = engine;
    idSource = spareIds;
    engine.localQueue = new LocalQueue(store, undefined, TUNING.maxPrompts);
    try {
      return work();
    } finally {
      idSource = ids;
      engine.localQueue = localQueue;
    }
  }
  const { commit } = unreliableDisk(engine, { fate, skipsUndone, offTheRecord });

  const timerLoop = startTimerLoop(engine);
  const scratchDir = folder.path("scratch");
  const around = { engine, scratchDir, pool: {}, env: {}, liveOutput: new LiveOutput() };
  const runner = new Runner(around, { endLeftover: () => Promise.resolve() });
  await runner.recover();
  Deno.mkdirSync(scratchDir);

  return {
    engine,
    around,
    runner,
    launchDefaults,
    commit,
    async stop() {
      await timerLoop[Symbol.asyncDispose]();
      store[Symbol.dispose]();
    },
  };
}
