import type { Tx } from "../../../engine/engine.ts";
import { endRun, getRun } from "../../../engine/runs.ts";
import {
  type Agent,
  hasAgent,
  joinKeyOf,
  loadAgent,
  loadAgents,
  MAIN_AGENT,
  stepKeyOf,
} from "../agent.ts";
import { recordEvent } from "../events.ts";

const MAX_ERRORS_LISTED = 20;

/** Ends the run if no agent is left that can move without a person's retry. */
export function settle(tx: Tx, runId: string): void {
  const { store } = tx;
  if (
    (["working", "asking", "waiting"] as const).some((status) => hasAgent(store, runId, status))
  ) return;
  if (store.runs.byId.one({ id: runId }).status !== "running") return;
  if (!hasAgent(store, runId, "paused")) {
    return endRun(tx, runId, {
      status: "succeeded",
      output: loadAgent(store, runId, MAIN_AGENT).result,
    });
  }
  const agents = loadAgents(store, runId);
  const paused = agents.filter(({ status }) => status === "paused");
  recordEvent(tx, runId, {
    kind: "workflow_paused",
    workflow_id: runId,
    total_cost_usd: getRun(store, runId).costUsd,
    paused_agent_count: pausedIds(agents).size,
  });
  endRun(tx, runId, {
    status: "failed",
    error: listErrors(paused),
    failedStepKey: stepKeyOf(paused[0]!),
  });
}

/** The paused agents, and those whose join is held only by such. `agents` is in order of creation. */
export function pausedIds(agents: Agent[]): Set<string> {
  const paused = new Set<string>();
  const heldByMoving = new Set<string>();
  // A child comes after its parent, so going backwards settles every child first.
  for (const { id, status, forkedBy, counts } of agents.toReversed()) {
    if (
      status === "paused" ||
      (status === "joining" && !heldByMoving.has(joinKeyOf({ id, joins: counts.joins })))
    ) paused.add(id);
    else if (status !== "ended" && forkedBy) heldByMoving.add(joinKeyOf(forkedBy));
  }
  return paused;
}

function listErrors(paused: Agent[]): string {
  const lines = paused.slice(0, MAX_ERRORS_LISTED).map(({ id, location, error }) =>
    `${id} paused at ${location.state}: ${error}`
  );
  if (paused.length > lines.length) lines.push(`and ${paused.length - lines.length} more agents`);
  return lines.join("\n");
}
