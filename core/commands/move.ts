// Putting a live run on its workflow as it is now.

import type * as Reply from "../../protocol/replies/mod.ts";
import type { Actor } from "../base/actor.ts";
import { RaylineError } from "../base/errors.ts";
import type { Core } from "../core.ts";
import { checkMaySkip } from "../engine/asks/who.ts";
import { pinChildren, resolveChildren } from "../engine/children.ts";
import type { Tx } from "../engine/engine.ts";
import { record } from "../engine/journal.ts";
import { reenterPending } from "../engine/limits/places.ts";
import { getRun } from "../engine/runs.ts";
import type { Run } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import { commandOrDryRun } from "./dry_run.ts";

const MAX_OBSTACLES_LISTED = 10;

export interface MoveRequest {
  by: Actor;
  /** Unset is the highest. */
  version?: number;
  isDryRun?: boolean;
}

export async function moveRun(
  { runtime: { engine }, shutdown }: Core,
  runId: string,
  { by, version, isDryRun = false }: MoveRequest,
): Promise<Reply.Moved> {
  const { store, forms } = engine;
  shutdown.refuseIfClosing();
  const before = liveRun(store, runId);
  const plan = await forms[before.form].prepareMove(store, before, version);
  const children = await resolveChildren(engine, plan);

  function move(tx: Tx): Reply.Moved {
    const run = liveRun(store, runId);
    // An older version may lack an ask. The highest is what the workflow's author wants.
    if (version !== undefined && version < run.definitionVersion) {
      checkMaySkip(store, by, runId, forms[run.form].describe(store, runId).declaredWho());
    }
    const { changed, warnings, obstacles } = plan.apply(tx, run);
    if (obstacles.length > 0) throw cannotMove(runId, obstacles);
    pinChildren(tx, run, children);
    reenterPending(tx, runId);
    const versions = {
      from_version: run.definitionVersion,
      to_version: getRun(store, runId).definitionVersion,
    };
    record(tx, runId, { kind: "run_moved", payload: { ...versions, changed, by: by.name } });
    return { run_id: runId, dry_run: isDryRun, ...versions, changed, warnings };
  }
  return await commandOrDryRun(engine, { by, isDryRun }, move);
}

function liveRun(store: Store, runId: string): Run {
  const run = getRun(store, runId);
  if (run.status === "running") return run;
  throw new RaylineError({
    code: "conflict",
    message: `Run "${runId}" has ended, and only a live run can be moved`,
    hint: "To go on in the workflow as it is now, fork it",
  });
}

function cannotMove(runId: string, obstacles: string[]): RaylineError {
  const listed = obstacles.slice(0, MAX_OBSTACLES_LISTED);
  const more = obstacles.length - listed.length;
  return new RaylineError({
    code: "conflict",
    message: `Cannot move run "${runId}": ${listed.join("; ")}${more ? `; and ${more} more` : ""}`,
    hint: "Put that back in the workflow, or move the run once it has gone past it",
    details: { reason: "cannot_move", obstacles: listed },
  });
}
