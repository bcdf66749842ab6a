// What a run's page shows first.

import type { StepLabel } from "../../protocol/replies/console.ts";
import type * as Reply from "../../protocol/replies/mod.ts";
import { rfc3339 } from "../base/clock.ts";
import type { Core } from "../core.ts";
import { forkNotes } from "../engine/checkpoints.ts";
import { getRun } from "../engine/runs.ts";
import { graphNodeOf } from "../engine/tally.ts";
import { describeRun } from "../forms/describe.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Wait } from "../store/waits.ts";
import {
  runToWire,
  summaryToWire,
  timerToWire,
  unreadMessagesToWire,
  waitToWire,
  workspacesToWire,
} from "./wire.ts";

const MAX_LISTED = 200;

export async function readOverview(core: Core, id: string): Promise<Reply.Overview> {
  const { store } = core;
  const run = getRun(store, id);
  const ofRun = { runId: run.id };
  const description = describeRun(store, run);
  const overview = {
    run: {
      ...runToWire(store, run),
      ...summaryToWire(core, run),
      has_versions: description.hasVersions,
      has_conversations: hasConversations(store, run),
    },
    timers: store.timers.ofRun.all(ofRun).slice(0, MAX_LISTED).map(timerToWire),
    waits: store.waits.ofRun.all(ofRun).slice(0, MAX_LISTED).map((wait) =>
      openWaitToWire(store, wait)
    ),
    child_waits: childWaits(store, run).slice(0, MAX_LISTED).map(({ child, wait }) => ({
      ...openWaitToWire(store, wait),
      workflow_id: child.definitionId,
    })),
    agents: description.agents(MAX_LISTED),
    workspaces: workspacesToWire(store, run)?.slice(0, MAX_LISTED),
    unread_messages: unreadMessagesToWire(store, run.id),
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
    forks: store.checkpoints.forks.all({ ...run, limit: MAX_LISTED })
      .map(({ id, forkedAt }) => ({ run_id: id, step_key: forkedAt! })),
    fork_notes: forkNotes(store, run.id),
    diff_version: description.diffVersion(),
    last_seq: store.journal.last.one(ofRun).seq,
  };
  const { waits, timers, past_sleeps: sleeps, agents = [], children } = overview;
  const stepKeys = [overview.run.present, ...waits, ...timers, ...sleeps, ...agents]
    .map((row) => row.step_key).concat(children.map((child) => child.parent_step_key));
  const steps = [...new Set(stepKeys)].flatMap((key) => key ? labelOf(store, run, key) : []);
  return { ...overview, steps };
}

function hasConversations(store: Store, run: Run): boolean {
  const { hasProcesses, currentChildren } = describeRun(store, run);
  return hasProcesses || currentChildren().some((child) => hasConversations(store, child));
}

function labelOf(store: Store, run: Run, stepKey: string): StepLabel {
  const { name, nodeId, agentId } = describeRun(store, run).step(stepKey);
  const node = graphNodeOf({
    nodeId,
    ...store.views.calledWorkflowOf.get({ runId: run.id, stepKey }),
  });
  return { step_key: stepKey, step_name: name, node_id: node, agent_id: agentId };
}

function openWaitToWire(store: Store, wait: Wait) {
  return { ...waitToWire(store, wait), created_at: rfc3339(wait.createdMs) };
}

/** The open waits of the children that a run stands at, of theirs, and so on down. */
export function childWaits(store: Store, run: Run): { child: Run; wait: Wait }[] {
  return describeRun(store, run).currentChildren().flatMap((child) => {
    if (child.status !== "running") return [];
    const own = store.waits.ofRun.all({ runId: child.id }).map((wait) => ({ child, wait }));
    return [...own, ...childWaits(store, child)];
  });
}

/** The step that the run failed of and, while that is a child run, the step that the child failed of. */
function failedSteps(store: Store, run: Run): Reply.Overview["failed_steps"] {
  const { id: runId, definitionId, failedStepKey: stepKey } = run;
  if (stepKey === undefined) return [];
  const child = store.runs.childOfStep.get({ runId, stepKey });
  return [
    { run_id: runId, definition_id: definitionId, form: run.form, ...labelOf(store, run, stepKey) },
    ...child ? failedSteps(store, child) : [],
  ];
}
