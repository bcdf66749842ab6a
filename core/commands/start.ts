// Starting a run of any form by its workflow's id.

import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import { DEFAULT_PROJECT } from "../base/projects.ts";
import { nearestWorkflowId } from "../base/workflow_ids.ts";
import type { Core } from "../core.ts";
import { pinChildren, resolveChildren, resolveWorkflow } from "../engine/children.ts";
import type { Engine, Tx } from "../engine/engine.ts";
import type { RunStart, WorkflowRef } from "../engine/form.ts";
import { getRun } from "../engine/runs.ts";
import type { FormName, Run } from "../store/runs.ts";
import { scanWorkflows } from "./workflows.ts";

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
    core.shutdown.refuseIfClosing();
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
  const { registry, runtime: { engine } } = core;
  return prepareStart(engine, ref, input).catch(async (error: unknown) => {
    const isAbsent = error instanceof RaylineError && error.code === "not_found";
    if (!isAbsent || registry.has(ref.id)) throw error;
    // It may have been written or mended a moment ago. A root that cannot be read changes nothing.
    await scanWorkflows(core, new Set([ref.id])).catch(() => {});
    if (registry.has(ref.id)) {
      engine.topics.publish("workflows");
      return prepareStart(engine, ref, input);
    }
    const problem = !ref.form && registry.problems.find(({ id }) => id === ref.id);
    if (!problem) throw withNearestId(core, ref, error);
    throw new RaylineError({
      code: "bad_workflow",
      message: `workflow "${ref.id}" is broken: ${problem.message}`,
    });
  });
}

function withNearestId({ registry, store }: Core, ref: WorkflowRef, error: RaylineError): Error {
  const { project, id, form } = ref;
  const onDisk = project === DEFAULT_PROJECT ? registry.workflows : [];
  const stored = form ? [] : store.definitions.versions.all({ project });
  const ids = [...onDisk, ...stored].map(({ id }) => id);
  // The workflow is there, and what is missing is a version or a child of it.
  if (ids.includes(id)) return error;
  const nearest = nearestWorkflowId(id, ids);
  if (nearest === undefined) return error;
  const { code, message } = error;
  return new RaylineError({ code, message, hint: `Did you mean ${nearest}?` });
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
