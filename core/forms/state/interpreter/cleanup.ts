// A manifest's `finally`: one more agent, which begins at that state once the others are stopped.

import type { Tx } from "../../../engine/engine.ts";
import type { EndStatus } from "../../../store/runs.ts";
import type { Store } from "../../../store/store.ts";
import {
  agentOf,
  CLEANUP_AGENT,
  enter,
  loadAgent,
  type Location,
  MAIN_AGENT,
  movableAgents,
  newAgent,
  saveAgent,
} from "../agent.ts";
import { checkpointAgent } from "../checkpoints.ts";
import { pinnedScope } from "../pins.ts";
import { resolveState } from "../scopes/scope.ts";
import { loadSettings } from "../settings.ts";
import { apply } from "./apply.ts";

/** Only the run's own workflow has a say, not one that it has called. */
export function cleanupStateOf(store: Store, runId: string): string | undefined {
  const scope = pinnedScope(store, runId, loadSettings(store, runId).origin);
  return scope?.manifest.finally && resolveState(scope, scope.manifest.finally);
}

export function startCleanup(tx: Tx, runId: string, status: EndStatus): void {
  const { store } = tx;
  const { origin, launchDir } = loadSettings(store, runId);
  const main = loadAgent(store, runId, MAIN_AGENT);
  const location: Location = {
    scope: origin,
    state: cleanupStateOf(store, runId)!,
    history: { kind: "fresh" },
    cwd: launchDir,
    taskFolder: main.location.taskFolder,
    depth: 0,
  };
  const inputs = { input: status };
  store.agents.stopAll.run({ runId });
  // After a retry it runs again. Its counts go on, so that no step key or join is used twice.
  const row = store.agents.byId.get({ runId, agentId: CLEANUP_AGENT });
  const earlier = row && agentOf(store, row);
  const agent = earlier
    ? enter(
      { ...earlier, counts: { ...earlier.counts, joins: earlier.counts.joins + 1 } },
      location,
      inputs,
    )
    : newAgent(CLEANUP_AGENT, location, inputs);
  apply(tx, runId, {
    agent: { ...agent, workspace: main.workspace },
    events: [],
    effects: [{ kind: "clear_stack" }, { kind: "queue" }],
  });
}

/** Ends what is left of the clean-up, so that a retry takes up only the agents that it stopped. */
export function closeCleanup(store: Store, runId: string): void {
  for (const agent of movableAgents(store, runId)) {
    const ended = { ...agent, status: "ended", ask: undefined, suspension: undefined } as const;
    saveAgent(store, runId, ended);
    checkpointAgent(store, runId, ended);
  }
  store.agents.unstopAll.run({ runId });
}
