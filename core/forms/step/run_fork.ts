// Forking a step run: a new run of the workflow's highest version, with the results and the state
// that the original had when it came to one node, or to one iteration of a loop.
//
// A result never changes once the run has passed its node, so only the state needs checkpoints.

import { RaylineError } from "../../base/errors.ts";
import {
  copiesOfResults,
  type ForkRequest,
  noCheckpoint,
  noSuchStep,
  type PreparedFork,
  stateBefore,
  takesNoInput,
} from "../../engine/checkpoints.ts";
import { checkInput, findVersion } from "../../engine/definitions.ts";
import { runValue } from "../../engine/runs.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { bodyOf, bodyOfRun } from "./definitions.ts";
import { whoOfNodes } from "./describe.ts";
import { cursorAt } from "./interpreter/walk.ts";
import { type Body, isTask, membersOf, type Node } from "./language/body.ts";
import { childRefs, startStepRun } from "./start.ts";
import { memberAt, nodeIdOf } from "./step_key.ts";

/** Where in a body a step is. A node that the body lacks has the index -1. */
type Place = { index: number; iteration: number };

export async function prepareFork(
  store: Store,
  original: Run,
  { at, input }: ForkRequest,
): Promise<PreparedFork> {
  const { id: fromRunId, project, definitionId } = original;
  const oldBody = bodyOfRun(store, original);
  const wasAt = placesIn(oldBody);
  const asked = keyNamed(store, original, oldBody, at);
  const place = wasAt(asked);
  const { cursor = { index: 0 }, forkedAt } = original;
  if (place.index > cursor.index || (forkedAt && isBefore(place, wasAt(forkedAt)))) {
    throw noSuchStep(original, at);
  }

  const key = findVersion(store, project, definitionId, undefined)!;
  const body = bodyOf(store, key);
  const isAt = placesIn(body);
  const start = isAt(asked);
  const node = body.steps[start.index];
  if (!node || start.iteration !== place.iteration) throw nodeGone(asked, key.version);
  const startCursor = cursorAt(node, start.index, start.iteration);
  const stepKey = startCursor.stepKey!;
  if (input !== undefined && !takesInput(node)) throw takesNoInput(stepKey);

  const runInput = runValue(store, fromRunId, "input");
  checkInput(body, runInput);

  const isKept = (key: string) => isBefore(wasAt(key), place) && isBefore(isAt(key), start);
  // 0.1.0 kept the iterations of a loop in one row.
  if (place.iteration > 0 && store.results.has.get({ runId: fromRunId, key: node.id })) {
    throw noCheckpoint(stepKey);
  }
  const copies = await copiesOfResults(store, fromRunId, isKept);
  const wasBefore = (key: string) => isBefore(wasAt(key), place);
  const restoreState = await stateBefore(store, fromRunId, wasBefore, () => {
    if (copies.length > 0) throw noCheckpoint(stepKey);
  });
  const passedOver = body.steps.slice(0, start.index).map(({ id }) => id)
    .filter((id) => wasAt(id).index < 0 || !isKept(id));

  return {
    stepKey,
    notes: [
      asked !== stepKey && asked !== node.id &&
      `"${asked}" ran side by side with the rest of "${node.id}", so all of that runs again. ` +
        "To repeat only what failed, retry the original instead.",
      passedOver.length > 0 &&
      `Version ${key.version} has steps before this one that the original had not run, and the ` +
        `fork passes over them: ${passedOver.join(", ")}. To run them, fork at an earlier step.`,
    ].filter((note) => note !== false),
    children: childRefs(project, body),
    skippedAsks: whoOfNodes(body.steps.filter(({ id }) => passedOver.includes(id))),
    copies,
    repeats: ({ topKey }) => !isBefore(isAt(topKey), start),
    start: (tx, { onCreated, ...rest }) =>
      startStepRun(tx, key, {
        ...rest,
        definitionId,
        input: runInput,
        onCreated(run) {
          const { id: runId } = run;
          onCreated?.(run);
          if (input !== undefined) {
            store.runValues.set.run({ runId, name: "fork_input", value: input });
          }
          restoreState(runId);
        },
      }, startCursor),
  };
}

/** A node's id stands for its start. That of a loop's body stands for the last iteration. */
function keyNamed(store: Store, run: Run, { steps }: Body, name: string): string {
  const runId = run.id;
  if (steps.some(({ id }) => id === name)) return name;
  if (store.attempts.latestOfStep.get({ runId, stepKey: name })) return name;
  const node = steps.findLast((one) => membersOf(one).some(([{ id }]) => id === name));
  if (!node) {
    const ids = steps.flatMap((one) => [one.id, ...membersOf(one).map(([{ id }]) => id)]);
    throw noSuchStep(run, name, ids);
  }
  if (node.kind !== "loop") return `${node.id}/${name}`;
  const last = store.checkpoints.lastVisit.get({ runId, name: node.id });
  return last?.stepKey ?? memberAt(node, 0).stepKey;
}

/** Takes a step's key, or a result's. */
function placesIn({ steps }: Body): (key: string) => Place {
  const indexes = new Map(steps.map(({ id }, index) => [id, index]));
  return (key) => {
    const index = indexes.get(nodeIdOf(key)) ?? -1;
    const iteration = steps[index]?.kind === "loop" ? /\[(\d+)\]/.exec(key)?.[1] : undefined;
    return { index, iteration: Number(iteration ?? 0) };
  };
}

function isBefore(a: Place, b: Place): boolean {
  return a.index < b.index || (a.index === b.index && a.iteration < b.iteration);
}

function takesInput(node: Node): boolean {
  return isTask(node) || node.kind === "loop" || node.kind === "subworkflow";
}

function nodeGone(stepKey: string, version: number): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `Step "${stepKey}" is gone from the workflow, whose version is now ${version}`,
    hint: "Fork at another step, or put this one back",
  });
}
