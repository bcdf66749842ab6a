// One simulation. In each round a few of the actors (workers, the local executor, people, the clock)
// act at once, their commands share a commit that may fail, and every promise is checked. Then
// everybody behaves, and every run must succeed. The seed decides all of it.

import { randomLimits, watchLimits, withOtherNumbers } from "./shared_limits.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { DAY_MS } from "../../core/base/limits.ts";
import { isTransient } from "../../core/engine/engine.ts";
import { loadScope } from "../../core/forms/state/scopes/load.ts";
import { storeDefinition } from "../../core/engine/definitions.ts";
import { openStore } from "../../core/store/store.ts";
import { copyEmptyStore } from "../support/empty_store.ts";
import { createFolder } from "../support/folder.ts";
import { manualClock } from "./clock.ts";
import { seededDice } from "./dice.ts";
import { createFunctions } from "./functions.ts";
import { createExecutor } from "./executor.ts";
import { checkCaches, checkJournal, checkLedger, checkStore } from "./invariants.ts";
import { createLedger, demand } from "./ledger.ts";
import { boot } from "./machine.ts";
import { createOperator } from "./operator.ts";
import { createPeople } from "./people.ts";
import { openReader } from "./store_reader.ts";
import { checkTwins, createStory } from "./story.ts";
import { createWebhooks } from "./webhooks.ts";
import { createWorkers } from "./workers.ts";
import {
  CODE_FLOW,
  HOOKED_BODY,
  HOOKED_FLOW,
  PROJECT,
  randomPolicies,
  randomStages,
  randomStateFiles,
  randomStepBody,
  STATE_FLOW,
  STEP_FLOWS,
} from "./workflows.ts";

const SHORT_ROUNDS = 50;
const LONG_ROUNDS = 250;
const MAX_CALM_ROUNDS = 500;
const ROUNDS_BETWEEN_TABLES = 20;
const ROUNDS_BETWEEN_CACHE_CHECKS = 4;

/**
 * Gives the lines of its story. `log` is told each as it happens, and `plant` may tamper with each
 * boot's store and forms. The twin is a second go at the seed, in which the commands that get undone
 * never run.
 */
export async function simulate(seed, { log, plant } = {}) {
  try {
    const story = await tell(seed, { plant }, log);
    if (featuresOf(seed).hasTwin) checkTwins(story, await tell(seed, { plant, skipsUndone: true }));
    return story.lines;
  } catch (cause) {
    const replay = `Replay it with: deno task simulate --seed ${seed}`;
    throw new Error(`Seed ${seed} failed: ${cause.message}\n${replay}`, { cause });
  }
}

/** A seed has only some of these, so that each gets far enough in its rounds, and most seeds are cheap. */
export function featuresOf(seed) {
  return {
    hasForks: seed % 2 === 0,
    hasLimits: seed % 3 === 0,
    hasCode: seed % 5 === 0,
    hasWorkers: seed % 7 < 2,
    hasPermissions: seed % 11 < 4,
    hasWebhook: seed % 13 < 3,
    hasTwin: seed % 17 < 3,
    isLong: seed % 19 < 3,
  };
}

async function tell(seed, options, onLine) {
  const [dice, ids, spareIds, fate] = [0, 1, 2, 3].map((nth) => seededDice(4 * seed + nth));
  const policies = randomPolicies(dice);
  const features = featuresOf(seed);
  const { hasLimits, hasCode } = features;
  using folder = createFolder(randomStateFiles(dice, policies, features));
  const story = createStory(folder, onLine);
  const { log } = story;
  const world = createWorld({ ...options, dice, ids, spareIds, fate, policies, folder, log });
  Object.assign(world, features);
  // As the daemon's store, or as the command line's, which trusts its caches less.
  world.isSoleWriter = seed % 4 !== 0;
  world.scope = await loadScope(folder.path(STATE_FLOW), {});
  world.limits = hasLimits ? randomLimits(dice) : [];
  world.stages = hasCode ? randomStages(dice, hasLimits) : undefined;
  copyEmptyStore(folder.path("runs.db"));
  world.machine = await boot(world);
  try {
    using uncached = openStore(folder.path("runs.db"));
    using reader = openReader(folder.path("runs.db"));
    Object.assign(world, { uncached, rows: reader.rows });
    await play(world, story);
    return story;
  } finally {
    await world.machine.stop();
  }
}

function createWorld(parts) {
  let texts = 0;
  const world = {
    ...parts,
    clock: manualClock(),
    ledger: createLedger(parts.log),
    unique: (kind) => `${kind}-${++texts}`,
    // Sixty-fourths add up exactly.
    randomCostUsd: () => (1 + parts.dice.below(16)) / 64,
    /** Resolves with what its caller would hear: a value, a refusal, or neither. */
    async command(name, decide) {
      try {
        const value = await world.machine.engine.command(decide);
        parts.log(name);
        return { isAcknowledged: true, value };
      } catch (error) {
        if (!(error instanceof RaylineError)) throw error;
        parts.log(`${name}: ${error.message}`);
        return isTransient(error) ? {} : { refusal: error };
      }
    },
  };
  return world;
}

async function play(world, story) {
  const { dice, clock, ledger, log, hasLimits } = world;
  let checkLimits = hasLimits ? watchLimits(world) : undefined;
  for (const id of STEP_FLOWS) {
    const body = randomStepBody(dice, id, hasLimits);
    const name = `define ${id} as ${JSON.stringify(body)}`;
    await world.command(name, (tx) => storeDefinition(tx, PROJECT, { id, body }));
  }
  const actors = [createPeople, createOperator, createExecutor, createWorkers]
    .map((create) => create(world));
  if (world.stages) {
    const definition = { id: CODE_FLOW, body: { form: "code" } };
    const name = `define ${CODE_FLOW} as ${JSON.stringify(world.stages)}`;
    await world.command(name, (tx) => storeDefinition(tx, PROJECT, definition));
    actors.push(world.functions = createFunctions(world));
  }
  if (world.hasWebhook) {
    const definition = { id: HOOKED_FLOW, body: HOOKED_BODY };
    await world.command(`define ${HOOKED_FLOW}`, (tx) => storeDefinition(tx, PROJECT, definition));
    actors.push(createWebhooks(world));
  }
  const [people, operator] = actors;
  const actions = [...actors.flatMap(({ actions }) => actions), [8, clock.ring]];

  let rounds = 0;
  /** A round in which nothing was committed or acknowledged needs no check. */
  let lastSeen;

  async function round(acts, trouble) {
    const act = () => Promise.allSettled(acts.map((act) => act()));
    for (const { reason } of await world.machine.commit(act, trouble)) if (reason) throw reason;
    if (ledger.faults.length > 0) throw ledger.faults[0];
    // A twin is held against the first go, which has passed these.
    if (world.skipsUndone) return;
    if (++rounds % ROUNDS_BETWEEN_CACHE_CHECKS === 0) checkCaches(world);
    const seen = [world.rows("PRAGMA data_version")[0].data_version, story.lines.length].join();
    if (seen === lastSeen) return;
    lastSeen = seen;
    checkStore(world.rows);
    checkLedger(world);
    checkLimits?.();
  }

  /** Work that takes real time is done between rounds, one piece after another. */
  async function prepare(isCalm, isStill) {
    if (world.machine.engine.limitChange.isUnderWay && dice.chance(0.4)) {
      log("go on with the change of limits");
      await world.machine.nextSlice();
      await round([]);
    }
    for (const actor of actors) await actor.prepare?.(isCalm, isStill);
  }

  async function restart() {
    log("restart");
    await world.machine.stop();
    for (const actor of actors) actor.forget?.();
    clock.pass(dice.pick([0, 40_000, 2 * DAY_MS]));
    const isReconfigured = hasLimits && dice.chance(0.5);
    if (isReconfigured) {
      world.limits = dice.chance(0.3) ? withOtherNumbers(dice, world.limits) : randomLimits(dice);
    }
    world.machine = await boot(world);
    if (isReconfigured) checkLimits = watchLimits(world);
    await round([]);
    checkJournal(world);
  }

  await people.prepare();
  await round([people.start, people.start]);
  for (let count = 0; count < (world.isLong ? LONG_ROUNDS : SHORT_ROUNDS); count++) {
    if (dice.chance(0.1)) clock.pass(dice.pick([1, 1000, 1000, 5000, 31_000, 400_000]));
    if (dice.chance(hasLimits ? 0.05 : 0.02)) await restart();
    await prepare(false);
    const trouble = { isRough: true, isLosingCommit: dice.chance(0.06) };
    await round(dice.some(3, () => dice.weighted(actions)), trouble);
    if (world.hasTwin && count % ROUNDS_BETWEEN_TABLES === 0) story.noteTables(world.rows);
  }

  for (let count = 0, isStill = true; actors.some(({ isBusy }) => isBusy?.()); count++) {
    demand(count < MAX_CALM_ROUNDS, "every run can finish", operator.unfinishedRoots());
    const rowsBefore = ledger.journal.length;
    await prepare(true, isStill);
    await round([clock.ring, ...actors.flatMap(({ chores }) => chores())]);
    isStill = ledger.journal.length === rowsBefore;
    if (isStill) clock.passToNextAlarm();
  }
  await restart();
  for (const actor of actors) actor.checkAtEnd?.();
  if (world.hasTwin) story.noteTables(world.rows);
}
