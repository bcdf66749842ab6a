// Finding a workflow of any form by its id, and starting it as a step of another run.

import { explain, RaylineError } from "../base/errors.ts";
import type { Json } from "../base/json.ts";
import type { StepError } from "../store/attempts.ts";
import type { Run } from "../store/runs.ts";
import { recordFailure } from "./attempts.ts";
import { definitionNotFound, formOf } from "./definitions.ts";
import type { Engine, Tx } from "./engine.ts";
import type { Pin, Workflow, WorkflowRef } from "./form.ts";
import { childPins } from "./runs.ts";

const MAX_DEPTH = 8;

type Finder = Pick<Engine, "store" | "forms">;
export type Child = { ref: WorkflowRef; workflow: Workflow };

export async function resolveWorkflow(
  { store, forms }: Finder,
  ref: WorkflowRef,
): Promise<Workflow> {
  const { project, id, version } = ref;
  const named = ref.isStored ? formOf(store, { project, id, version: version! }) : ref.form;
  const asked = named ? [forms[named]] : ref.isStored ? [] : Object.values(forms);
  const found = await Promise.all(asked.map((form) => form.resolve(store, ref)));
  const [workflow, other] = found.filter((one) => one !== undefined);
  if (!workflow) throw definitionNotFound(project, id, version);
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
  engine: Finder,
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

export interface ChildStart {
  stepKey: string;
  definitionId: string;
  /** Unset takes the one that the tree has pinned. */
  version?: number;
  input?: Json;
}

/** Gives the step's error if the child could not be started. */
export function startChildRun(tx: Tx, parent: Run, start: ChildStart): StepError | undefined {
  const { stepKey, definitionId: id, version, input } = start;
  const refuse = (error: StepError) => {
    recordFailure(tx, { runId: parent.id, stepKey, attempt: 0 }, error, 0);
    return error;
  };
  if (parent.depth >= MAX_DEPTH) {
    return refuse({ class: "fatal", message: `subworkflows nest past depth ${MAX_DEPTH}` });
  }
  const pin: Pin = version === undefined
    ? childPins(tx.store, parent.rootId)[id]!
    : { form: formOf(tx.store, { project: parent.project, id, version })!, version };
  try {
    tx.forms[pin.form].startChild(tx, pin, {
      definitionId: id,
      lineage: { parent, stepKey },
      input,
    });
  } catch (error) {
    // A child refuses its input before it writes anything.
    if (!(error instanceof RaylineError && error.code === "bad_request")) throw error;
    const message = `"${id}" refused its input: ${explain(error)}`;
    return refuse({ class: "invalid_input", message });
  }
}

/** Unset if the child succeeded. Otherwise journals the failure of the step that it is. */
export function childFailure(tx: Tx, child: Run): StepError | undefined {
  if (child.status === "succeeded") return undefined;
  const error = {
    class: child.status === "cancelled" ? "cancelled" : "fatal",
    message: `child run ${child.id} ended ${child.status}: ${child.error}`,
  };
  recordFailure(
    tx,
    { runId: child.parentId!, stepKey: child.parentStepKey!, attempt: 0 },
    error,
    0,
  );
  return error;
}
