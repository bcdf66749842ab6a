// Starting a run of any form by its workflow's id.

import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { Core } from "../core.ts";
import { definitionNotFound } from "../engine/definitions.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import type { RunStart, Workflow, WorkflowRef } from "../engine/form.ts";
import { childPins, getRun } from "../engine/runs.ts";
import type { FormName, Run } from "../store/runs.ts";

export interface Start extends Pick<RunStart, "definitionId" | "input" | "limits" | "processes"> {
  by: Actor;
  project: string;
  version?: number;
  /** Unset looks in every form. */
  form?: FormName;
  title?: string;
  idempotencyKey?: string;
  correlation?: Run["correlation"];
}

export interface Started {
  run: Run;
  /** Whether an earlier start with the same idempotency key made the run. */
  isRepeat: boolean;
}

/** A repeat of an idempotency key gives the earlier run, whatever else it says. */
export async function startRun(core: Core, start: Start): Promise<Started> {
  const { engine } = core.runtime;
  const { project, definitionId: id, version, form, idempotencyKey, correlation } = start;
  const earlierRun = () =>
    idempotencyKey === undefined
      ? undefined
      : engine.store.runs.byKey.get({ project, idempotencyKey });
  let begin: BeginRun;
  try {
    core.shutdown.refuseNewWork();
    begin = await prepareServedStart(
      core,
      { project, id, version, form, processes: start.processes },
      start.input,
    );
  } catch (error) {
    const run = earlierRun();
    if (run) return { run, isRepeat: true };
    throw error;
  }
  return await engine.command((tx) => {
    const earlier = earlierRun();
    const lineage = { project, idempotencyKey, correlation, title: start.title };
    const { id } = earlier ?? begin(tx, { ...start, lineage });
    tx.runDeferred();
    return { run: getRun(tx.store, id), isRepeat: earlier !== undefined };
  }, start.by);
}

type BeginRun = (tx: Tx, start: Omit<RunStart, "definitionId">) => Run;

/** `prepareStart` in a daemon, which can tell a workflow that is broken from one that is absent. */
export function prepareServedStart(core: Core, ref: WorkflowRef, input?: Json): Promise<BeginRun> {
  return prepareStart(core.runtime.engine, ref, input).catch((error: unknown) => {
    const isAbsent = error instanceof RaylineError && error.code === "not_found" && !ref.form;
    const problem = isAbsent && core.registry.problems.find(({ id }) => id === ref.id);
    if (!problem || core.registry.has(ref.id)) throw error;
    throw new RaylineError({
      code: "bad_workflow",
      message: `workflow "${ref.id}" is broken: ${problem.message}`,
      hint: "Then press Rescan on the Workflows page, or restart the daemon",
    });
  });
}

/** Reads the workflow and those that it may call, and checks the input, which a command cannot do. */
export async function prepareStart(
  engine: Engine,
  ref: WorkflowRef,
  input?: Json,
): Promise<BeginRun> {
  const workflow = await resolveWorkflow(engine, ref);
  const children = await resolveChildren(engine, workflow);
  workflow.checkInput(input);
  return (tx, start) => {
    const onCreated = (root: Run) => pinChildren(tx, root, children);
    return workflow.start(tx, { ...start, definitionId: ref.id, onCreated });
  };
}

type Child = { ref: WorkflowRef; workflow: Workflow };

async function resolveWorkflow({ store, forms }: Engine, ref: WorkflowRef): Promise<Workflow> {
  const asked = ref.form ? [forms[ref.form]] : Object.values(forms);
  const found = await Promise.all(asked.map((form) => form.resolve(store, ref)));
  const [workflow, other] = found.filter((one) => one !== undefined);
  if (!workflow) throw definitionNotFound(ref.project, ref.id, ref.version);
  if (!other) return workflow;
  const location = store.paths.toAbsolute(workflow.pin.location ?? "");
  throw new RaylineError({
    code: "conflict",
    message: `"${ref.id}" names both the state workflow ${location} and a stored step workflow`,
    hint: "Rename the state workflow's file or folder",
    details: { field: "definition_id" },
  });
}

/** Every workflow that the run's tree may start, as of now. */
export async function resolveChildren(
  engine: Engine,
  root: Pick<Workflow, "children">,
): Promise<Child[]> {
  const children = new Map<string, Child>();
  const parents = [root];
  for (const parent of parents) {
    for (const ref of parent.children) {
      const name = `${ref.id}@${ref.version}`;
      if (children.has(name)) continue;
      const workflow = await resolveWorkflow(engine, ref);
      children.set(name, { ref, workflow });
      parents.push(workflow);
    }
  }
  return [...children.values()];
}

/** So that an edit or a deploy cannot change what a child that is named without a version means. */
export function pinChildren(tx: Tx, { id, rootId }: Run, children: Child[]): void {
  if (children.length === 0) return;
  const pinned = childPins(tx.store, rootId);
  // The whole tree shares the pins, so a child that is moved only adds to them.
  const unversioned = children.filter(({ ref }) =>
    ref.version === undefined && (id === rootId || !Object.hasOwn(pinned, ref.id))
  );
  if (unversioned.length === 0) return;
  for (const { workflow } of unversioned) workflow.saveForChild(tx, rootId);
  const value = Object.fromEntries(unversioned.map(({ ref, workflow }) => [ref.id, workflow.pin]));
  tx.store.runValues.set.run({ runId: rootId, name: "child_pins", value: { ...pinned, ...value } });
}
