// One round: a daemon and a remote worker are killed again and again under mixed load. Then every
// run may finish, and the audit checks that nothing was lost.

import { appendFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { seededDice } from "../simulation/dice.ts";
import { createFolder } from "../support/folder.ts";
import { IS_ON_POSTGRES } from "../support/postgres.ts";
import { inRepository } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { agentFiles, hireAgent } from "./agents.ts";
import { audit, auditMachine } from "./audit.ts";
import { CHORES } from "./chores.ts";
import { CUSTOMERS, order } from "./customer.ts";
import { KEY, mortalDaemon, mortalWorker } from "./daemon.ts";
import { createMachine } from "./machine.ts";
import { STORES } from "./stores.ts";
import { startCodeWorker, work } from "./worker.ts";
import { DEFINITIONS, FILES, HOOK_SECRET } from "./workflows.ts";

const MOST_BODIES_IN_A_LIFE = 4;
const LULL_MS = 500;
const MOST_LULLS = 4;
const LONGEST_TURN_MS = 3000;
const LONGEST_WAIT_FOR_MODEL_MS = 15_000;

/**
 * Gives the count of each thing that happened. The seed decides the choices, and not the timing.
 *
 * With `losesPower`, each kill is a power cut. `agent` is `{ backend, isRemote }`, for one run of a
 * real agent CLI. `plant` changes the bundle's text.
 */
export async function crash(options) {
  const { seed, store = IS_ON_POSTGRES ? "postgres" : "sqlite", losesPower, agent, plant } =
    options;
  const counts = {};
  const failures = [];
  using records = createFolder({ bodies: "" });
  const load = {
    records,
    dice: seededDice(seed),
    stories: [],
    kindsSeen: new Set(),
    outputs: new Map(),
    billed: [],
    isCalm: false,
    isOver: false,
    failures,
    count: (what, more = 1) => void (counts[what] = (counts[what] ?? 0) + more),
    noteBody: (step) => appendFileSync(records.path("bodies"), `${step}\n`),
    watch: (task) => task().catch((error) => void failures.push(error)),
  };

  let bundle = inRepository("dist/ray.js");
  if (plant) {
    records.write({ "ray.js": plant(Deno.readTextFileSync(bundle)) });
    bundle = records.path("ray.js");
  }
  using database = STORES[store]();
  const machineWith = (files, env) =>
    createMachine(files, { bundle, losesPower, env: { RECORDS: records.dir, ...env } });
  await using home = machineWith({ ...FILES, ...agent && agentFiles(agent) }, {
    RAY_WEBHOOK_SHOP: HOOK_SECRET,
  });
  home.project.commitAll("Base");
  await using clone = machineWith({}, { RAY_KEY: KEY });
  clone.project.git("pull", home.project.dir);
  await using model = agent && await hireAgent(agent.isRemote ? clone : home, agent.backend, load);
  for (const machine of [home, clone]) machine.switchOn();

  using daemon = mortalDaemon(home, database.flags);
  const worker = mortalWorker(clone, daemon.url);
  Object.assign(load, { daemon, worker, model, storeFlags: database.flags });
  await daemon.start();
  worker.start();
  for (const [id, steps] of Object.entries(DEFINITIONS)) {
    await daemon.post("/definitions", { id, body: { steps } });
  }
  await using _ = await startCodeWorker(load);
  // So that what a planted fault loses is a run, and not the whole store.
  if (plant) home.sync();
  const workers = [1, 2].map(() => load.watch(() => work(load)));

  const isDone = await killRepeatedly(load, options);
  load.isCalm = true;
  records.write({ calm: "" });
  await until(() => isDone() || failures.length > 0).catch(async () => {
    const { body } = await daemon.get("/runs?status=running");
    throw new Error(`These runs do not finish: ${JSON.stringify(body.runs, null, 2)}`);
  });
  load.isOver = true;
  await Promise.all(workers);
  if (failures.length > 0) throw failures[0];
  await audit(load);
  for (const machine of [home, clone]) await auditMachine(machine, load.count);
  await database.check(home);
  if (losesPower) load.count("writes lost", home.lostWrites + clone.lostWrites);
  return counts;
}

/** Gives a function that says whether every customer is done. */
async function killRepeatedly(load, options) {
  const { kills, losesPower, agent, kinds = Object.keys(CUSTOMERS) } = options;
  const { daemon, worker, dice, records, model, count, watch, failures } = load;
  const [deaths, live, kindsDue] = [[], new Set(), [...kinds]];
  /** The kinds of the runs that were started in this life. */
  let begun = [];

  function startRun(kind) {
    const customer = { kind };
    live.add(customer);
    begun.push(kind);
    watch(() => order(load, kind)).then(() => live.delete(customer));
  }

  async function waitFor(isDue, longestMs) {
    const endMs = Date.now() + longestMs;
    while (!isDue() && Date.now() < endMs && failures.length === 0) await pause(5);
  }

  /**
   * A life ends just after a step has begun. It is measured in steps, so that a busy machine gets
   * as far in one as an idle one, and a run is started only when the others have gone quiet.
   */
  async function letStepsBegin() {
    const due = records.lines("bodies").length + 1 + dice.below(MOST_BODIES_IN_A_LIFE);
    const isDue = () => records.lines("bodies").length >= due;
    for (let lulls = 0; lulls < MOST_LULLS && !isDue(); lulls++) {
      const before = records.lines("bodies").length;
      await waitFor(isDue, live.size > 0 ? LULL_MS : 0);
      if (records.lines("bodies").length > before) continue;
      const free = kinds.filter((kind) => ![...live].some((one) => one.kind === kind));
      if (free.length > 0 && begun.length === 0) startRun(dice.pick(free));
    }
    count("kills just after a step began", isDue() ? 1 : 0);
    await pause(dice.below(30));
  }

  /** An agent CLI is slow and dear to start, so its run gets one life, which ends amid a turn. */
  async function letAgentBegin() {
    startRun("agent");
    await waitFor(() => model.requests.length > 0, LONGEST_WAIT_FOR_MODEL_MS);
    const due = 1 + dice.below(4);
    await waitFor(() => model.requests.length >= due, LONGEST_TURN_MS);
    await pause(dice.below(300));
    count("kills amid a turn");
  }

  async function kill(victim) {
    const { machine } = victim;
    const orphans = await victim.kill(dice.chance(0.5));
    count(
      `${losesPower ? "power cuts" : "kills"} of the ${victim === daemon ? "daemon" : "worker"}`,
    );
    count("kills amid a script", orphans.length > 0 ? 1 : 0);
    const isOrphan = ({ pid }) => orphans.some((one) => one.pid === pid);
    if (orphans.length > 0 && !losesPower) deaths.push({ machine, isOrphan });
  }

  const isRemoteAtWork = () => {
    const [runId] = records.lines("bodies").at(-1)?.split(" ") ?? [];
    return load.stories.some(({ id, kind }) => id === runId && kind === "remote");
  };

  const chores = losesPower ? Object.entries(options.chores ?? CHORES) : [];
  for (let done = 0; done < kills && failures.length === 0; done++) {
    begun = [];
    // A short round starts several runs in each life, so that it has every kind.
    while (kindsDue.length * kills > kinds.length * (kills - done - 1)) startRun(kindsDue.shift());
    const isLast = done === kills - 1;
    const isAgentsLife = agent && isLast;
    await (isAgentsLife ? letAgentBegin() : letStepsBegin());

    const victims = (isAgentsLife
        ? agent.isRemote
        : begun.includes("remote") || isRemoteAtWork() && dice.chance(0.5) || dice.chance(0.03))
      ? [worker, ...dice.chance(0.3) ? [daemon] : []]
      : [daemon];
    const [chore, act] = victims[0] === daemon && !isAgentsLife && done > 0 && chores.shift() || [];
    const checkChore = await act?.(daemon, load.storeFlags);
    count("runs live at the kills", live.size);
    await Promise.all(victims.map(kill));
    if (victims.includes(daemon) && done < kills - 3 && done % 10 === 5) {
      await daemon.killWhileStarting(0.5 + dice.below(50) / 100, dice.chance(0.5));
      count("kills while starting");
      done++;
    }
    for (const victim of victims.toReversed()) {
      await victim.start();
    }
    await checkChore?.();
    if (chore) {
      count(chore);
    }
  }
  // Before the calm, which would let a hanging step end by itself.
  for (const machine of new Set(deaths.map(({ machine }) => machine))) {
    await until(async () =>
      !(await machine.stepProcesses()).some((one) => deaths.some(({ isOrphan }) => isOrphan(one)))
    );
  }
  return () => live.size === 0;
}

/** What such a round is meant to have, and `counts` lacks. A test that did nothing would pass too. */
export function missingFrom(counts, { kills, losesPower, agent }) {
  const how = losesPower ? "power cuts" : "kills";
  return [
    `${how} of the daemon`,
    `${how} of the worker`,
    ...Object.keys(CUSTOMERS).map((kind) => `${kind} runs`),
    ...["forks", "cancels", "worktrees", "clean-ups", "answers", "steps under a limit"],
    "workers' steps charged",
    ...losesPower ? ["writes lost", ...Object.keys(CHORES)] : [],
    ...agent ? ["agent runs", "kills amid a turn", "model requests charged"] : [],
    ...agent?.backend === "claude" ? ["permission asks"] : [],
    // A short round may well miss these.
    ...kills >= 30 ? ["kills amid a script", "kills while starting"] : [],
  ].filter((what) => !counts[what]);
}
