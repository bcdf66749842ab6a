// A code run as people see it. Nobody knows its steps beforehand, so its graph is what it has done.

import type { Drawing } from "../../../protocol/replies/console.ts";
import { type RunDescription, WITHOUT_PROCESSES } from "../../engine/form.ts";
import { getRun } from "../../engine/runs.ts";
import { type Tally, tallyFor, visitAttempts } from "../../engine/tally.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { unfinishedCalls } from "./going_back.ts";
import { CANCEL_KEY, FUNCTION_KEY, pagesOfHistory, stateOf, stepAt } from "./history.ts";

const END = "end/1";
const MAX_NODES = 500;
const NODE_KINDS = {
  step: "task",
  sleep: "sleep",
  wait: "wait_event",
  ask: "ask",
  call: "subworkflow",
} as Record<string, string>;

export function describeCodeRun(store: Store, runId: string): RunDescription {
  return {
    ...WITHOUT_PROCESSES,
    hasCauses: false,
    step: (stepKey) => ({ name: stepKey, nodeId: stepAt(runId, stepKey).nodeId }),
    waysOn(stepKey) {
      const { status, failedStepKey } = getRun(store, runId);
      const last = store.attempts.latestOfStep.get({ runId, stepKey });
      const isStopped = status !== "running" && status !== "succeeded" &&
        last?.executor === "inline" && last.error && !last.lateResult &&
        (stepKey === failedStepKey || !stateOf(store, runId, stepKey)?.error);
      return isStopped ? { next_states: [], other_states: [], takes_output: true } : undefined;
    },
    currentChildren() {
      const { status, failedStepKey } = getRun(store, runId);
      if (status === "succeeded") return [];
      if (status === "running") return store.runs.runningChildren.all({ runId });
      return unfinishedCalls(store, runId, failedStepKey)
        .flatMap(({ key: stepKey }) => store.runs.childOfStep.get({ runId, stepKey }) ?? []);
    },
    // The daemon cannot see the code, and learns of an ask only when it opens.
    declaredWho: () => [],
    graph: () => drawCodeRun(store, getRun(store, runId)),
    cause: () => undefined,
  };
}

export function drawCodeWorkflow(): Drawing {
  return drawChain([{ id: FUNCTION_KEY, name: "function", kind: "task" }], false);
}

/** One node for each name, in the order of the history. */
async function drawCodeRun(store: Store, run: Run): Promise<Drawing> {
  const tallies = new Map<string, Tally>();
  await visitAttempts(store, run.id, (one) => tallyFor(tallies, one.nodeId, run).add(one));
  const nodes = new Map<string, Drawing["nodes"][number]>();
  for await (const page of pagesOfHistory(store, run.id)) {
    for (const { key, value: { kind, status } } of page) {
      const { nodeId: id } = stepAt(run.id, key);
      if (key === CANCEL_KEY || (!nodes.has(id) && nodes.size === MAX_NODES)) continue;
      const isOpen = status === "waiting" || status === "started" || status === "ready";
      const totals = tallies.get(id)?.totals();
      const ended = status === "succeeded" ? status : "failed";
      const isBusy = isOpen || nodes.get(id)?.status === "running";
      nodes.set(id, {
        id,
        name: id,
        kind: key.includes("[") ? "foreach" : NODE_KINDS[kind]!,
        ...totals,
        status: isBusy && run.status === "running"
          ? "running"
          : totals?.status ?? (isOpen ? "cancelled" : ended),
      });
    }
  }
  if (nodes.size === 0) return drawCodeWorkflow();
  return drawChain([...nodes.values()], run.status === "succeeded");
}

function drawChain(nodes: Drawing["nodes"], hasEnded: boolean): Drawing {
  return {
    entry: nodes[0]!.id,
    nodes: [...nodes, {
      id: END,
      name: "end",
      kind: "end",
      ...hasEnded && { status: "succeeded" },
    }],
    edges: nodes.map(({ id }, index) => {
      const to = nodes[index + 1]?.id ?? END;
      const isTaken = to !== END || hasEnded;
      return { from: id, to, label: "", dashed: !isTaken, taken: isTaken ? 1 : 0 };
    }),
  };
}
