import type { Store } from "../../../store/store.ts";
import { type Agent, loadAgents, saveAgent, stepKeyOf } from "../agent.ts";

/**
 * What `--fresh` does before a run goes on: its paused agents leave their conversations behind.
 * If none is paused, those that were stopped or are asking do. Callers keep theirs.
 */
export function leaveConversations(store: Store, runId: string): void {
  const agents = loadAgents(store, runId);
  const paused = agents.filter(({ status }) => status === "paused");
  const others = () => agents.filter((agent) => mayStartOver(store, runId, agent));
  for (const agent of paused.length > 0 ? paused : others()) {
    const place = { ...agent.place, history: { kind: "fresh" } } as const;
    saveAgent(store, runId, { ...agent, place, progress: undefined });
  }
}

function mayStartOver(store: Store, runId: string, agent: Agent): boolean {
  if (agent.status !== "working") return agent.status === "asking";
  // The rest of an at_most_once state is queued already, so nothing would ask for --force.
  const isQueued = store.attempts.liveOfStep.get({ runId, stepKey: stepKeyOf(agent) });
  return !(agent.mayHaveActed && isQueued);
}
