// Rayline beside Restate and DBOS. Each measurement starts its system anew, with the others stopped.

import { createProject } from "../support/ray.ts";
import { median } from "./measure.ts";
import * as dbos from "./peers/dbos.ts";
import { installPeers } from "./peers/install.ts";
import * as rayline from "./peers/rayline.ts";
import * as restate from "./peers/restate.ts";

const PEERS = { Restate: restate, DBOS: dbos };
const WAITING_RUNS = 10_000;
const ROUNDS = Number(Deno.env.get("ROUNDS") ?? 5);

/** Gives each round's figures by system. Each round begins with another system. */
async function inTurns(count, ours, measure, peers = PEERS) {
  const tools = await installPeers();
  const systems = Object.entries({ ...ours, ...peers });
  const rounds = [];
  for (let round = 0; round < count; round++) {
    rounds.push({});
    for (let turn = 0; turn < systems.length; turn++) {
      const [name, system] = systems[(round + turn) % systems.length];
      await using project = createProject();
      rounds[round][name] = await measure(system, project, tools);
    }
  }
  return rounds;
}

/** The medians, and our ratio to the better peer of the same round. */
function row(rounds, ours, figure, unit, digits, better) {
  const medians = [ours, ...Object.keys(PEERS)].map((name) =>
    `${name} ${median(rounds.map((round) => round[name][figure])).toFixed(digits)} ${unit}`
  );
  const ratiosTo = (peer) => rounds.map((round) => round[ours][figure] / peer(round));
  const ratios = ratiosTo(({ Restate, DBOS }) => better(Restate[figure], DBOS[figure]));
  const toRestate = median(ratiosTo(({ Restate }) => Restate[figure]));
  const each = rounds.length > 1
    ? ` (by round: ${ratios.map((r) => r.toFixed(2)).join(", ")})`
    : "";
  return `${medians.join(", ")}: ${toRestate.toFixed(2)}x Restate, ` +
    `${median(ratios).toFixed(2)}x the better peer${each}`;
}

export async function peers() {
  const forms = {
    "Rayline code": { speed: rayline.speedOf("three_in_code") },
    "Rayline steps": { speed: rayline.speedOf("three") },
  };
  const rounds = await inTurns(ROUNDS, forms, (system, ...args) => system.speed(...args));
  return Object.keys(forms).flatMap((form) => [
    "1,000 runs of three steps, 64 in flight: " +
    row(rounds, form, "stepsPerSecond", "steps/s", 0, Math.max),
    `One alone: ${row(rounds, form, "aloneMs", "ms", 1, Math.min)}`,
  ]).join("\n");
}

/** Each gets a new PostgreSQL with the same settings. */
export async function onPostgres() {
  const ours = {
    async speed(project, tools) {
      const { database } = await dbos.startPostgres(project, tools);
      return await rayline.speedOf("three", ["--database", database])(project, tools);
    },
  };
  const measure = (system, ...args) => system.speed(...args);
  const rounds = await inTurns(ROUNDS, { Rayline: ours }, measure, { DBOS: dbos });
  const beside = (figure, unit, digits) => {
    const [us, them] = ["Rayline", "DBOS"]
      .map((name) => median(rounds.map((round) => round[name][figure])).toFixed(digits));
    const ratios = rounds.map(({ Rayline, DBOS }) => Rayline[figure] / DBOS[figure]);
    return `Rayline ${us} ${unit}, DBOS ${them} ${unit}: ${median(ratios).toFixed(2)}x ` +
      `(by round: ${ratios.map((ratio) => ratio.toFixed(2)).join(", ")})`;
  };
  return `On PostgreSQL, 1,000 runs of three steps, 64 in flight: ${
    beside("stepsPerSecond", "steps/s", 0)
  }\n` +
    `One alone: ${beside("aloneMs", "ms", 1)}`;
}

export async function peersMemory() {
  const rounds = await inTurns(
    1,
    { Rayline: rayline },
    (system, project, tools) => system.memory(project, tools, WAITING_RUNS),
  );
  const figures = row(rounds, "Rayline", "serverMb", "MB", 0, Math.min);
  return `Server memory with 10,000 runs waiting: ${figures}. ` +
    `Of DBOS's, PostgreSQL has ${rounds[0].DBOS.postgresMb.toFixed(0)} MB, and its worker the rest`;
}
