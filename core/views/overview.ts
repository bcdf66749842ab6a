// What a run's page shows first.

import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import { getRun } from "../engine/runs.ts";
import { agentOf, conversationOf, stepKeyOf } from "../forms/state/agent.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Wait } from "../store/waits.ts";
import { runToWire, summaryToWire, timerToWire, waitToWire } from "./wire.ts";

const MAX_LISTED = 200;

export async function readOverview(core: Core, id: string): Promise<Reply.Overview> {
  const { store } = core;
  const run = getRun(store, id);
  const ofRun = { runId: run.id };
  const agents = run.form === "state"
    ? store.views.someAgents.all({ ...ofRun, limit: MAX_LISTED }).map((row) => agentOf(store, row))
    : undefined;
  return {
    run: { ...runToWire(store, run), ...summaryToWire(core, run) },
    timers: store.timers.ofRun.all(ofRun).slice(0, MAX_LISTED).map(timerToWire),
    waits: store.waits.ofRun.all(ofRun).slice(0, MAX_LISTED).map((wait) =>
      openWaitToWire(store, wait)
    ),
    child_waits: childWaits(store, run).slice(0, MAX_LISTED).map(({ child, wait }) => ({
      ...openWaitToWire(store, wait),
      workflow_id: child.definitionId,
    })),
    agents: agents?.map((agent) => {
      const { id, status, location, error } = agent;
      return {
        id,
        status,
        state: location.state,
        step_key: stepKeyOf(agent),
        error,
        session_id: conversationOf(agent)?.id,
      };
    }),
    children: store.views.children.all({ ...ofRun, limit: MAX_LISTED }).map((child) =>
      summaryToWire(core, child)
    ),
    past_sleeps: store.views.pastSleeps.all({ ...ofRun, limit: MAX_LISTED }).reverse()
      .map(({ stepKey, createdMs, endedMs = createdMs }) => ({
        step_key: stepKey,
        started_at: rfc3339(createdMs),
        ended_at: rfc3339(endedMs),
      })),
    failed_steps: failedSteps(store, run),
    last_seq: store.journal.last.one(ofRun).seq,
  };
}

function openWaitToWire(store: Store, wait: Wait) {
  return { ...waitToWire(store, wait), created_at: rfc3339(wait.createdMs) };
}

/** The open waits of the child that a run stands at, of that child's child, and so on down. */
function childWaits(store: Store, run: Run): { child: Run; wait: Wait }[] {
  const child = store.runs.childOfStep.get({ runId: run.id, stepKey: run.cursor?.stepKey ?? "" });
  if (child?.status !== "running") return [];
  const own = store.waits.ofRun.all({ runId: child.id }).map((wait) => ({ child, wait }));
  return [...own, ...childWaits(store, child)];
}

/** The step that the run failed of and, while that is a child run, the step that the child failed of. */
function failedSteps(store: Store, run: Run): Reply.Overview["failed_steps"] {
  const { id: runId, definitionId, form, failedStepKey: stepKey } = run;
  if (stepKey === undefined) return [];
  const child = store.runs.childOfStep.get({ runId, stepKey });
  return [
    { run_id: runId, definition_id: definitionId, form, step_key: stepKey },
    ...child ? failedSteps(store, child) : [],
  ];
}
