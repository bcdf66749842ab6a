// Moving a live step run to another version. It keeps its results, and goes on from the node of the
// same id.

import { DataError } from "../../base/expressions/data_error.ts";
import { parsePath } from "../../base/expressions/path.ts";
import { canonicalJson, type Json } from "../../base/json.ts";
import { announceWork } from "../../engine/attempts.ts";
import { checkInput, definitionNotFound, findVersion } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { MoveEffects, MovePlan } from "../../engine/form.ts";
import { runValue } from "../../engine/runs.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { resultsOf } from "./compatibility.ts";
import { bodyOf, bodyOfRun } from "./definitions.ts";
import { memberInput, memberRange, optionsOf } from "./interpreter/members.ts";
import type { Position } from "./interpreter/position.ts";
import { RunData } from "./interpreter/run_data.ts";
import { type Body, isTask, membersOf, type Node } from "./language/body.ts";
import { checkLimitNames } from "./language/check.ts";
import { readsOf, readsOfTemplate } from "./language/reads.ts";
import { childRefs } from "./start.ts";
import { memberAt } from "./step_key.ts";

export function prepareStepMove(store: Store, run: Run, version?: number): MovePlan {
  const { project, definitionId } = run;
  const to = findVersion(store, project, definitionId, version);
  if (!to) throw definitionNotFound(project, definitionId, version);
  const body = bodyOf(store, to);
  checkInput(body, runValue(store, run.id, "input"));
  return { children: childRefs(project, body), apply: (tx, now) => moveStepRun(tx, now, to) };
}

function moveStepRun(tx: Tx, run: Run, to: VersionKey): MoveEffects {
  const { store } = tx;
  const [old, body] = [bodyOfRun(store, run), bodyOf(store, to)];
  checkLimitNames(tx.config.limits, to.id, body);
  const changed = changedNodes(old, body);
  const from = run.cursor!;
  const current = old.steps[from.index]!;
  const index = body.steps.findIndex(({ id }) => id === current.id);
  const node = body.steps[index];
  if (!node) {
    const obstacle = `it is at "${current.id}", which version ${to.version} does not have`;
    return { changed, warnings: [], obstacles: [obstacle] };
  }

  const passed = old.steps.slice(0, from.index);
  const held = new Set(passed.flatMap(resultsOf));
  const passedIds = new Set(passed.map(({ id }) => id));
  const missed = body.steps.slice(0, index)
    .filter((one) => !resultsOf(one).every((result) => held.has(result))).map(({ id }) => id);
  const read = nodesRead(body, index);
  const obstacles = [
    ...shapeOf(node) === shapeOf(current) ? [] : [
      `it is in the middle of "${node.id}", whose ${SHAPE_NAMES[current.kind] ?? "kind"} changed`,
    ],
    ...body.steps.slice(index + 1).filter(({ id }) => passedIds.has(id))
      .map(({ id }) => `"${id}" now comes after "${node.id}", so it would run a second time`),
    ...missed.filter((id) => read.has(id))
      .map((id) => `what lies ahead reads "${id}", which it has not run and would pass over`),
  ];
  const warnings = missed.map((id) =>
    `"${id}" comes before "${node.id}", so this run will not run it, and has no result of it`
  );
  if (obstacles.length > 0) return { changed, warnings, obstacles };

  const cursor = { ...from, index, construct: node.kind };
  const moved = { ...run, definitionVersion: to.version, cursor };
  store.runs.setVersion.run({ id: run.id, version: to.version, cursor });
  store.attempts.setVersionOfLive.run({ runId: run.id, version: to.version });
  announceWork(tx, moved, "worker");
  try {
    redefinePending({ tx, run: moved, node, cursor, data: new RunData(store, moved) });
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    obstacles.push(`step "${node.id}": ${error.message}`);
  }
  return { changed, warnings, obstacles };
}

const SHAPE_NAMES: Partial<Record<Node["kind"], string>> = {
  parallel: "kind or branches",
  foreach: "kind, over or body's input",
  loop: "kind or body's id",
  subworkflow: "kind or definition",
  ask: "kind, choices or schema",
};

/** What the rows of a node that is under way depend on, and so what cannot change under it. */
function shapeOf(node: Node): string {
  if (isTask(node)) return "task";
  const parts: (Json | undefined)[] = [node.kind];
  if (node.kind === "foreach") parts.push(node.over, node.body.input);
  else if (node.kind === "subworkflow") parts.push(node.definition);
  else if (node.kind === "ask") parts.push(node.choices?.toSorted(), node.schema);
  else parts.push(membersOf(node).map(([{ id }]) => id));
  return canonicalJson(parts.map((part) => part ?? null));
}

/** The ids of the nodes whose results are read from `index` on. */
function nodesRead({ steps, output }: Body, index: number): Set<string> {
  const reads = steps.slice(index).flatMap((node) => [node, ...membersOf(node).map(([one]) => one)])
    .flatMap((node) => [...readsOf(node)]).concat([...readsOfTemplate(output, [])]);
  return new Set(reads.flatMap(({ path = "" }) => {
    const [root, id] = parsePath(path) ?? [];
    return root === "steps" && id !== undefined ? String(id) : [];
  }));
}

/** The new version's code will take the attempts that no worker has yet, so they become its own. */
function redefinePending(at: Position): void {
  const { tx: { store }, run: { id: runId }, node } = at;
  if (node.kind === "foreach") {
    return store.attempts.setOptionsOfUntaken.run({ runId, ...optionsOf(node.body) });
  }
  if (!isTask(node) && membersOf(node).length === 0) return;
  const { first, end } = memberRange(at);
  for (let index = first; index < end; index++) {
    const member = memberAt(node, index);
    const { task, stepKey } = member;
    const attempt = store.attempts.latestOfStep.get({ runId, stepKey });
    if (attempt?.status !== "pending") continue;
    store.attempts.redefine.run({ id: attempt.id, ...optionsOf(task), ...memberInput(at, member) });
  }
}

/** The ids of the nodes that were added, removed or edited. */
function changedNodes(before: Body, after: Body): string[] {
  const texts = ({ steps }: Body) => new Map(steps.map((one) => [one.id, JSON.stringify(one)]));
  const [old, now] = [texts(before), texts(after)];
  return [...new Set([...old.keys(), ...now.keys()])].filter((id) => old.get(id) !== now.get(id));
}
