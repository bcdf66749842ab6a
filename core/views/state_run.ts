// A state run as Raymond's clients know it.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { StateRun, StateStatus } from "../../protocol/replies/state_runs.ts";
import { rfc3339 } from "../base/clock.ts";
import { textOf } from "../base/json.ts";
import type { Core } from "../core.ts";
import type { Engine } from "../engine/engine.ts";
import { getRun, runNotFound, takesSteps } from "../engine/runs.ts";
import { type Agent, conversationOf, loadAgents } from "../forms/state/agent.ts";
import { pausedIds } from "../forms/state/interpreter/apply.ts";
import { loadSettings } from "../forms/state/settings.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";

const LIST_PAGE_ROWS = 200;

export async function checkStateRun({ store }: Core, id: string): Promise<void> {
  getStateRun(store, id);
}

export async function readStateRun(
  { runtime: { engine } }: Core,
  id: string,
): Promise<Reply.StateRun> {
  return stateRunToWire(engine, getStateRun(engine.store, id));
}

/** Newest first. */
export async function* listStateRuns(
  { runtime: { engine } }: Core,
): AsyncGenerator<Reply.StateRun> {
  for (let before = Number.MAX_SAFE_INTEGER;;) {
    const page = engine.store.runs.newestStateRuns.all({ before, limit: LIST_PAGE_ROWS });
    for (const run of page) yield stateRunToWire(engine, run);
    if (page.length < LIST_PAGE_ROWS) return;
    before = page.at(-1)!.ordinal;
  }
}

function getStateRun(store: Store, id: string): Run {
  const run = getRun(store, id);
  if (run.form !== "state") throw runNotFound(id);
  return run;
}

export function statusOf(store: Store, { id, status }: Run): StateStatus {
  if (status === "succeeded") return "completed";
  if (status === "timed_out") return "failed";
  const isAsking = status === "running" &&
    store.agents.anyWithStatus.get({ runId: id, status: "asking" });
  return isAsking ? "asking" : status;
}

function stateRunToWire({ store, clock }: Engine, run: Run): StateRun {
  const agents = loadAgents(store, run.id);
  const paused = pausedIds(agents);
  const output = store.runValues.byName.get({ runId: run.id, name: "output" })?.value;
  return {
    run_id: run.id,
    workflow_id: run.definitionId,
    title: run.title,
    status: statusOf(store, run),
    current_state: agents[0]?.location.state,
    agents: agents.map((agent) => ({
      id: agent.id,
      current_state: agent.location.state,
      status: paused.has(agent.id) ? "paused" : agentStatusOf(store, agent, run),
      session_id: conversationOf(agent)?.id,
    })),
    cost_usd: run.costUsd,
    started_at: rfc3339(run.createdMs),
    elapsed_seconds: ((run.endedMs ?? clock.nowMs()) - run.createdMs) / 1000,
    result: (run.status === "cancelled" ? undefined : run.error ?? textOf(output)) || undefined,
    backend: loadSettings(store, run.id).backend,
  };
}

function agentStatusOf(store: Store, { id: agentId, status }: Agent, run: Run) {
  const isStopped = run.ending && store.views.agentStatus.one({ runId: run.id, agentId }).isStopped;
  if (status === "ended" || isStopped || !takesSteps(run)) return "terminated";
  return status === "asking" ? status : "";
}
