// Starting a run of either form by its workflow's id.

import type { Tx } from "../engine/engine.ts";
import { getRun } from "../engine/runs.ts";
import { RaylineError } from "../base/errors.ts";
import { type Json, textOf } from "../base/json.ts";
import { STATE_PROJECT } from "../forms/state/launch.ts";
import { pinScope } from "../forms/state/pins.ts";
import { type LaunchRequest, launchServed, loadLaunchable } from "../forms/state/served_launch.ts";
import { definitionNotFound, findVersion } from "../forms/step/definitions.ts";
import { childPins, startStepRun } from "../forms/step/start.ts";
import type { Ceilings, Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Core } from "../core.ts";

export interface Start {
  project: string;
  definitionId: string;
  version?: number;
  input?: Json;
  idempotencyKey?: string;
  correlation?: Run["correlation"];
  /** Each that is given replaces the workflow's own. */
  ceilings?: Ceilings;
  /** For a state workflow's prompts. */
  model?: string;
}

export interface Started {
  run: Run;
  /** Whether an earlier start with the same idempotency key made the run. */
  isRepeat: boolean;
}

/** A repeat of an idempotency key gives the earlier run, whatever else it says. */
export async function startRun(daemon: Core, start: Start): Promise<Started> {
  const { engine } = daemon.runtime;
  let begin: (tx: Tx) => Run;
  try {
    begin = await prepareStart(daemon, start);
  } catch (error) {
    const earlier = earlierRun(engine.store, start);
    if (earlier) return { run: earlier, isRepeat: true };
    throw error;
  }
  return await engine.command((tx) => {
    const earlier = earlierRun(tx.store, start);
    const { id } = earlier ?? begin(tx);
    tx.catchUp();
    return { run: getRun(tx.store, id), isRepeat: earlier !== undefined };
  });
}

export async function launchStateRun(
  daemon: Core,
  workflowId: string,
  request: LaunchRequest,
): Promise<Run> {
  return await daemon.runtime.engine.command(await prepareStateRun(daemon, workflowId, request));
}

function earlierRun(store: Store, { project, idempotencyKey }: Start): Run | undefined {
  return idempotencyKey === undefined
    ? undefined
    : store.runs.byKey.get({ project, idempotencyKey });
}

async function prepareStart(daemon: Core, start: Start): Promise<(tx: Tx) => Run> {
  const { project, definitionId: id, version, input, idempotencyKey, correlation, ceilings } =
    start;
  const { store } = daemon.runtime.engine;
  const lineage = { project, idempotencyKey, correlation };
  const locate = (id: string) => locateStateWorkflow(daemon, project, id);
  if (locate(id) !== undefined) {
    if (version !== undefined && version !== 1) throw definitionNotFound(project, id, version);
    return await prepareStateRun(daemon, id, {
      lineage,
      input: textOf(input),
      ceilings,
      model: start.model,
    });
  }
  daemon.shutdown.refuseNewWork();
  const key = findVersion(store, project, id, version);
  if (!key) throw definitionNotFound(project, id, version);
  const versions = childPins(store, key, (childId) => {
    const location = locate(childId);
    return location && store.paths.toStored(location);
  });
  // A child starts inside a transaction, so the root holds its files for it.
  const locations = Object.values(versions).filter((pin) => typeof pin === "string");
  const scopes = await Promise.all(
    locations.map((location) => loadLaunchable(store.paths.toAbsolute(location), daemon.pool)),
  );
  const onCreated = (run: Run) => scopes.forEach((scope) => pinScope(store, run.id, scope));
  return (tx) => startStepRun(tx, key, lineage, input, { versions, ceilings, onCreated });
}

function locateStateWorkflow(
  { registry, runtime }: Core,
  project: string,
  id: string,
): string | undefined {
  if (project !== STATE_PROJECT || !registry.has(id)) return undefined;
  const { location } = registry.get(id);
  if (findVersion(runtime.engine.store, project, id, undefined)) {
    throw heldByBothForms(id, location);
  }
  return location;
}

async function prepareStateRun(
  daemon: Core,
  id: string,
  request: LaunchRequest,
): Promise<(tx: Tx) => Run> {
  daemon.shutdown.refuseNewWork();
  const scope = await loadLaunchable(daemon.registry.get(id).location, daemon.pool);
  return (tx) => launchServed(tx, id, scope, request, daemon.launchDefaults);
}

function heldByBothForms(id: string, location: string): RaylineError {
  return new RaylineError({
    code: "conflict",
    message: `"${id}" names both the state workflow ${location} and a stored step workflow`,
    hint: "Rename the state workflow's file or folder",
    details: { field: "definition_id" },
  });
}
