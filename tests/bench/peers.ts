// Rayline beside Restate and DBOS. Each measurement starts its system anew, with the others stopped.

import { createProject } from "../support/ray.ts";
import { median } from "./measure.ts";
import * as dbos from "./peers/dbos.ts";
import { installPeers } from "./peers/install.ts";
import * as rayline from "./peers/rayline.ts";
import * as restate from "./peers/restate.ts";

const SYSTEMS = Object.entries({ Rayline: rayline, Restate: restate, DBOS: dbos });
const WAITING_RUNS = 10_000;

/** Gives each round's figures by system. Each round begins with another system. */
async function inTurns(count, measure) {
  const tools = await installPeers();
  const rounds = [];
  for (let round = 0; round < count; round++) {
    rounds.push({});
    for (let turn = 0; turn < SYSTEMS.length; turn++) {
      const [name, system] = SYSTEMS[(round + turn) % SYSTEMS.length];
      await using project = createProject();
      rounds[round][name] = await measure(system, project, tools);
    }
  }
  return rounds;
}

/** The medians, and Rayline's ratio to the better peer of the same round. */
function row(rounds, figure, unit, digits, better) {
  const medians = SYSTEMS.map(([name]) =>
    `${name} ${median(rounds.map((round) => round[name][figure])).toFixed(digits)} ${unit}`
  );
  const ratios = rounds.map(({ Rayline, Restate, DBOS }) =>
    Rayline[figure] / better(Restate[figure], DBOS[figure])
  );
  const each = rounds.length > 1
    ? ` (by round: ${ratios.map((r) => r.toFixed(2)).join(", ")})`
    : "";
  return `${medians.join(", ")}: ${median(ratios).toFixed(2)}x the better peer${each}`;
}

export async function peers() {
  const rounds = await inTurns(5, (system, project, tools) => system.speed(project, tools));
  return `1,000 runs of three steps, 64 in flight: ${
    row(rounds, "stepsPerSecond", "steps/s", 0, Math.max)
  }\nOne alone: ${row(rounds, "aloneMs", "ms", 1, Math.min)}`;
}

export async function peersMemory() {
  const rounds = await inTurns(
    1,
    (system, project, tools) => system.memory(project, tools, WAITING_RUNS),
  );
  return `Server memory with 10,000 runs waiting: ${row(rounds, "serverMb", "MB", 0, Math.min)}. ` +
    `Of DBOS's, PostgreSQL has ${rounds[0].DBOS.postgresMb.toFixed(0)} MB, and its worker the rest`;
}
