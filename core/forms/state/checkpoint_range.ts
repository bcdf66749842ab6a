// Which two checkpoints of a state run's files a diff compares.

import { z } from "zod";
import type { DiffQuery } from "../../../protocol/requests/diffs.ts";
import { checkpointsOf } from "../../engine/checkpoints.ts";
import { getRun } from "../../engine/runs.ts";
import type { Store } from "../../store/store.ts";
import { CheckpointRef } from "../../worker/workspace/checkpoints.ts";
import type { CheckpointRange } from "../../worker/workspace/diff.ts";
import { loadAgent, MAIN_AGENT } from "./agent.ts";
import { checkpointNamed } from "./checkpoints.ts";
import { loadSettings } from "./settings.ts";

const Body = z.object({
  agent: z.object({
    status: z.string(),
    workspace: z.object({ owner: z.string().optional(), checkpoint: CheckpointRef.optional() })
      .optional(),
  }).optional(),
});

/** Changes whenever the run's files do. Unset if it has no workspace. */
export function diffVersion(store: Store, runId: string): string | undefined {
  const { workspace } = loadSettings(store, runId);
  return workspace && (latestOf(store, runId, MAIN_AGENT)?.hash ?? workspace.base);
}

/** Unset if the run has no workspace. */
export async function checkpointRange(
  store: Store,
  runId: string,
  { at, step }: DiffQuery,
): Promise<CheckpointRange | undefined> {
  const { workspace } = loadSettings(store, runId);
  if (!workspace) return undefined;
  const name = at ?? step;
  if (name === undefined) return { ...workspace, to: latestOf(store, runId, MAIN_AGENT)?.hash };

  const start = checkpointNamed(store, getRun(store, runId), name);
  // Agents may share a worktree, so its files are those of the newest checkpoint that any has.
  const newest = new Map<string, CheckpointRef>();
  let from: CheckpointRef | undefined;
  for await (const { id, agentId, stepKey, body } of checkpointsOf(store, runId)) {
    const { agent } = Body.parse(body);
    if (!agent) continue;
    const { owner = MAIN_AGENT, checkpoint } = agent.workspace ?? {};
    if (checkpoint && checkpoint.sequence > (newest.get(owner)?.sequence ?? 0)) {
      newest.set(owner, checkpoint);
    }
    if (agentId !== start.agentId || id < start.id) continue;
    const present = newest.get(owner);
    if (at !== undefined) return { ...workspace, to: present?.hash };
    if (id === start.id) from = present;
    else if (stepKey !== start.stepKey || agent.status === "joining" || agent.status === "ended") {
      return { ...workspace, from: from?.hash, to: present?.hash };
    }
  }
  // The agent is still at that step, or ended there.
  const own = latestOf(store, runId, start.agentId!);
  const to = own && own.sequence > (from?.sequence ?? 0) ? own : from;
  return { ...workspace, from: from?.hash, to: to?.hash };
}

function latestOf(store: Store, runId: string, agentId: string): CheckpointRef | undefined {
  return loadAgent(store, runId, agentId).workspace?.checkpoint;
}
