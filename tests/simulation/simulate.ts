// One simulation. In each round a few of the actors (workers, the local executor, people, the clock)
// act at once, their commands share a commit that may fail, and every promise is checked. Then
// everybody behaves, and every run must succeed. The seed decides all of it.

import { mayClear } from "../../core/engine/engine.ts";
import { RaylineError } from "../../core/errors.ts";
import { loadLaunchable } from "../../core/states/served_launch.ts";
import { storeDefinition } from "../../core/steps/definitions.ts";
import { createFolder } from "../support/folder.ts";
import { seededDice } from "./dice.ts";
import { createExecutor } from "./executor.ts";
import { checkJournal, checkLedger, checkStore } from "./invariants.ts";
import { createLedger, demand } from "./ledger.ts";
import { boot, manualClock } from "./machine.ts";
import { createPeople } from "./people.ts";
import { openReader } from "./store_reader.ts";
import { createWorkers } from "./workers.ts";
import { PROJECT, randomStateFiles, randomStepBody, STATE_FLOW, STEP_FLOWS } from "./workflows.ts";

const WILD_ROUNDS = 250;
const MAX_CALM_ROUNDS = 500;

/** `plant` may tamper with each boot's store and forms. `log` is told every command. */
export async function simulate(seed, { plant, log = () => {} } = {}) {
  const dice = seededDice(seed);
  using folder = createFolder(randomStateFiles(dice));
  const world = createWorld({ dice, folder, plant, log });
  world.machine = await boot(world);
  try {
    using reader = openReader(folder.path("runs.db"));
    world.rows = reader.rows;
    world.scope = await loadLaunchable(folder.path(STATE_FLOW), {});
    await play(world);
    return { commands: world.commands, journal: world.ledger.journal };
  } catch (cause) {
    const replay = `Replay it with: deno task simulate --seed ${seed}`;
    throw new Error(`Seed ${seed} failed: ${cause.message}\n${replay}`, { cause });
  } finally {
    await world.machine.stop();
  }
}

function createWorld(parts) {
  let texts = 0;
  const world = {
    ...parts,
    clock: manualClock(),
    ledger: createLedger(),
    commands: 0,
    unique: (kind) => `${kind}-${++texts}`,
    // Sixty-fourths add up exactly.
    randomCostUsd: () => (1 + parts.dice.below(16)) / 64,
    /** Resolves with what its caller would hear: a value, a refusal, or neither. */
    async command(name, decide) {
      world.commands++;
      try {
        const value = await world.machine.engine.command(decide);
        parts.log(name);
        return { isAcknowledged: true, value };
      } catch (error) {
        if (!(error instanceof RaylineError)) throw error;
        parts.log(`${name}: ${mayClear(error) ? "the commit failed" : error.message}`);
        return mayClear(error) ? {} : { refusal: error };
      }
    },
  };
  return world;
}

async function play(world) {
  const { dice, clock, ledger, log } = world;
  for (const id of STEP_FLOWS) {
    const body = randomStepBody(dice, id);
    const name = `define ${id} as ${JSON.stringify(body)}`;
    await world.command(name, (tx) => storeDefinition(tx, PROJECT, { id, body }));
  }
  const [people, executor, workers] = [createPeople, createExecutor, createWorkers]
    .map((create) => create(world));
  const actors = [people, executor, workers];
  const actions = [...actors.flatMap(({ actions }) => actions), [8, clock.ring]];

  async function round(acts, isCommitLost = false) {
    const acting = Promise.allSettled(acts.map((act) => act()));
    if (isCommitLost) world.machine.failCommit();
    await world.machine.settle();
    for (const { reason } of await acting) if (reason) throw reason;
    if (ledger.faults.length > 0) throw ledger.faults[0];
    checkStore(world.rows);
    checkLedger(world);
  }

  async function restart() {
    log("restart");
    await world.machine.stop();
    executor.inFlight.clear();
    clock.pass(dice.pick([0, 40_000, 2 * 86_400_000]));
    world.machine = await boot(world);
    await round([]);
    checkJournal(world);
  }

  await round([people.start, people.start]);
  for (let count = 0; count < WILD_ROUNDS; count++) {
    if (dice.chance(0.1)) clock.pass(dice.pick([1, 1000, 1000, 5000, 31_000, 400_000]));
    if (dice.chance(0.015)) await restart();
    await round(dice.some(3, () => dice.weighted(actions)), dice.chance(0.06));
  }

  for (let count = 0; people.unfinishedRoots().length > 0; count++) {
    demand(count < MAX_CALM_ROUNDS, "every run can finish", people.unfinishedRoots());
    const rowsBefore = ledger.journal.length;
    await round([clock.ring, ...actors.flatMap(({ chores }) => chores())]);
    if (ledger.journal.length === rowsBefore) clock.passToNextAlarm();
  }
  await restart();
}
