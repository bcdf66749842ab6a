// A step run as people see it.

import type { Drawing } from "../../../protocol/replies/console.ts";
import { type RunDescription, WITHOUT_PROCESSES } from "../../engine/form.ts";
import { getRun } from "../../engine/runs.ts";
import { type Tally, tallyFor, visitAttempts } from "../../engine/tally.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { causeOf } from "./cause.ts";
import { bodyOfRun } from "./definitions.ts";
import { type Body, membersOf } from "./language/body.ts";
import { resultOfNode } from "./results.ts";
import { stepAtKey } from "./step_key.ts";

const END = "end/1";

export function describeStepRun(store: Store, runId: string): RunDescription {
  return {
    ...WITHOUT_PROCESSES,
    hasCauses: true,
    step: stepAtKey,
    waysOn(stepKey) {
      const { status, cursor } = getRun(store, runId);
      const last = store.attempts.latestOfStep.get({ runId, stepKey });
      const isStopped = status !== "running" && last?.executor && last.error && !last.lateResult &&
        last.nodeId === stepAtKey(cursor?.stepKey ?? "").nodeId;
      return isStopped ? { next_states: [], other_states: [], takes_output: true } : undefined;
    },
    currentChildren() {
      const { stepKey = "" } = getRun(store, runId).cursor ?? {};
      return store.runs.childOfStep.all({ runId, stepKey });
    },
    declaredWho: () => whoOfNodes(bodyOfRun(store, getRun(store, runId)).steps),
    graph: () => drawStepRun(store, getRun(store, runId)),
    cause: (stepKey, maxDepth) => causeOf(store, getRun(store, runId), stepKey, maxDepth),
  };
}

export function whoOfNodes(nodes: Body["steps"]): string[][] {
  return nodes.flatMap((node) => node.kind === "ask" && node.who ? [node.who] : []);
}

export function drawBody({ steps }: Body): Drawing {
  const nodes = steps.map((node) => ({
    id: node.id,
    name: node.id,
    kind: node.kind,
    members: membersOf(node).map(([{ id }]) => id),
  }));
  return {
    entry: steps[0]?.id ?? END,
    nodes: [...nodes, { id: END, name: "end", kind: "end" }],
    edges: steps.map(({ id }, index) => {
      const next = steps[index + 1];
      return { from: id, to: next?.id ?? END, label: next?.when ? "if" : "", dashed: false };
    }),
  };
}

async function drawStepRun(store: Store, run: Run): Promise<Drawing> {
  const drawing = drawBody(bodyOfRun(store, run));
  const tallies = new Map<string, Tally>();
  await visitAttempts(
    store,
    run.id,
    (attempt) => tallyFor(tallies, attempt.nodeId, run).add(attempt),
  );
  const at = run.cursor?.index ?? 0;
  // A sleep and a child run leave no attempt.
  const resultStatus = (id: string) =>
    (resultOfNode(store, run.id, id)?.status ?? "succeeded") === "succeeded"
      ? "succeeded"
      : "failed";
  return {
    ...drawing,
    nodes: drawing.nodes.map((node, index) => {
      if (index > at) return node;
      const totals = tallies.get(node.id)?.totals();
      const status = index === at ? run.status : totals?.status ?? resultStatus(node.id);
      return { ...node, ...totals, status };
    }),
    edges: drawing.edges.map((edge, index) => ({ ...edge, taken: index < at ? 1 : 0 })),
  };
}
