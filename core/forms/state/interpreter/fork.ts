import { resolve } from "node:path";
import { type Agent, type Location, locationAt, newAgent } from "../agent.ts";
import type { Fork } from "../language/move.ts";
import type { DecisionContext } from "./change.ts";
import { taskFolderOf } from "./task_folder.ts";

const ABBREVIATION_LETTERS = 6;

/** The new children, and their parent with its counts of forks moved on. */
export function forkChildren(
  agent: Agent,
  forks: Fork[],
  context: DecisionContext,
): { parent: Agent; children: Agent[] } {
  const counts = { ...agent.counts.forks };
  const children = new Map<string, Agent>();
  for (const fork of forks) {
    const short = [...fork.name].slice(0, ABBREVIATION_LETTERS).join("").toLowerCase();
    const counter = fork.to.scope === undefined ? "fork" : `workflow:${short}`;
    let id: string;
    do {
      counts[counter] = (counts[counter] ?? 0) + 1;
      id = `${agent.id}_${short}${counts[counter]}`;
    } while (children.has(id) || context.isAgentIdTaken(id));
    const inputs = { input: fork.to.input, attributes: fork.attributes };
    const forkedBy = { id: agent.id, joins: agent.counts.joins };
    children.set(id, {
      ...newAgent(id, locationOf(id, fork, agent.location, context), inputs),
      forkedBy,
    });
  }
  return {
    parent: { ...agent, counts: { ...agent.counts, forks: counts } },
    children: [...children.values()],
  };
}

function locationOf(id: string, fork: Fork, parent: Location, context: DecisionContext): Location {
  const entersWorkflow = fork.to.scope !== undefined;
  const usualCwd = entersWorkflow ? parent.cwd : context.settings.launchDir;
  return {
    ...locationAt(fork.to, parent, context.settings.origin),
    history: { kind: "fresh" },
    cwd: fork.cd === undefined ? usualCwd : resolve(parent.cwd, fork.cd),
    taskFolder: fork.inheritTask ? parent.taskFolder : taskFolderOf(context, id),
    depth: entersWorkflow ? parent.depth : 0,
  };
}
