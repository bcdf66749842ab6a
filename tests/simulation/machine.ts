import { slicesOfChange } from "../../core/engine/limits/changes.ts";
import { createEngine, DEFAULT_ENGINE_CONFIG, isTransient } from "../../core/engine/engine.ts";
import { LiveOutput } from "../../core/engine/live_output.ts";
import { startTimerLoop } from "../../core/engine/timers.ts";
import { engineWorkSource } from "../../core/engine/work_source.ts";
import { createStateForm } from "../../core/forms/state/form.ts";
import { createCodeForm } from "../../core/forms/code/form.ts";
import { stepForm } from "../../core/forms/step/form.ts";
import { openStore } from "../../core/store/store.ts";
import { Worker } from "../../core/worker/worker.ts";
import { unreliableDisk } from "./disk.ts";
import { STATE_FLOW } from "./workflows.ts";

const TUNING = { ...DEFAULT_ENGINE_CONFIG, maxPrompts: 3, maxStepRepeats: 4 };

/** One life of a daemon: the real store, engine, forms and timer loop, on a disk that can fail. */
export async function boot(world) {
  const { folder, clock, ids, spareIds, fate, ledger, plant, skipsUndone, isSoleWriter, scope } =
    world;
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
  const served = {
    defaults: launchDefaults,
    registry: { has: (id) => id === STATE_FLOW, get: () => scope },
  };
  const random = { hex: (digits) => idSource.hex(digits) };
  const report = (error) => isTransient(error) || ledger.faults.push(error);
  const forms = {
    state: createStateForm({ served, source: {}, pool: {}, env: {}, clock, random, report }),
    step: { ...stepForm },
    code: createCodeForm({ forms: () => forms }),
  };
  plant?.({ store, forms });

  let idSource = ids;
  const engine = createEngine({
    store,
    clock,
    random,
    forms,
    config: { ...TUNING, limits: world.limits },
    report,
  });
  engine.afterCommit.add(ledger.journalled);
  // A run in each slice, so that a change of the limits lasts for some rounds.
  const slices = slicesOfChange(engine, new AbortController().signal, 1);
  await slices.next();

  function offTheRecord(work) {
    idSource = spareIds;
    try {
      return work();
    } finally {
      idSource = ids;
    }
  }
  const { commit } = unreliableDisk(engine, { fate, skipsUndone, offTheRecord });

  const timerLoop = startTimerLoop(engine);
  const scratchDir = folder.path("scratch");
  const deps = {
    source: engineWorkSource(engine, new LiveOutput()),
    supervisor: { endLeftover: () => Promise.resolve() },
    clock,
    env: {},
    scratchDir,
    checkNotMoved() {},
    report,
  };
  const worker = new Worker(deps);
  await worker.recover();
  Deno.mkdirSync(scratchDir);

  return {
    engine,
    deps,
    worker,
    commit,
    nextSlice: () => commit(() => slices.next()),
    async stop() {
      await timerLoop[Symbol.asyncDispose]();
      store[Symbol.dispose]();
    },
  };
}
