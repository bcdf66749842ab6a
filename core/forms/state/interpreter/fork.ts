import { resolve } from "node:path";
import { type Agent, newAgent, type Place, placeAt } from "../agent.ts";
import type { Fork } from "../language/move.ts";
import type { Situation } from "./change.ts";
import { taskFolderOf } from "./task_folder.ts";

const ABBREVIATION_LETTERS = 6;

/** The new workers, and their parent with its counts of forks moved on. */
export function forkWorkers(
  agent: Agent,
  forks: Fork[],
  situation: Situation,
): { parent: Agent; workers: Agent[] } {
  const counts = { ...agent.counts.forks };
  const workers = new Map<string, Agent>();
  for (const fork of forks) {
    const short = [...fork.name].slice(0, ABBREVIATION_LETTERS).join("").toLowerCase();
    const counter = fork.to.scope === undefined ? "fork" : `workflow:${short}`;
    let id: string;
    do {
      counts[counter] = (counts[counter] ?? 0) + 1;
      id = `${agent.id}_${short}${counts[counter]}`;
    } while (workers.has(id) || situation.isAgentIdTaken(id));
    const given = { input: fork.to.input, attributes: fork.attributes };
    const forkedBy = { id: agent.id, joins: agent.counts.joins };
    workers.set(id, {
      ...newAgent(id, placeOf(id, fork, agent.place, situation), given),
      forkedBy,
    });
  }
  return {
    parent: { ...agent, counts: { ...agent.counts, forks: counts } },
    workers: [...workers.values()],
  };
}

function placeOf(id: string, fork: Fork, parent: Place, situation: Situation): Place {
  const entersWorkflow = fork.to.scope !== undefined;
  const usualCwd = entersWorkflow ? parent.cwd : situation.settings.launchDir;
  return {
    ...placeAt(fork.to, parent, situation.settings.origin),
    history: { kind: "fresh" },
    cwd: fork.cd === undefined ? usualCwd : resolve(parent.cwd, fork.cd),
    taskFolder: fork.inheritTask ? parent.taskFolder : taskFolderOf(situation, id),
    depth: entersWorkflow ? parent.depth : 0,
  };
}
