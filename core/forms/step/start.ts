import { createStoredRun } from "../../engine/definitions.ts";
import type { Tx } from "../../engine/engine.ts";
import type { RunStart, WorkflowRef } from "../../engine/form.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Cursor, Run } from "../../store/runs.ts";
import { bodyOf } from "./definitions.ts";
import { enter, firstCursor, walk } from "./interpreter/walk.ts";
import type { Body } from "./language/body.ts";
import { checkLimitNames } from "./language/check.ts";

/** A fork starts at `cursor`. */
export function startStepRun(tx: Tx, key: VersionKey, start: RunStart, cursor?: Cursor): Run {
  const body = bodyOf(tx.store, key);
  checkLimitNames(tx.config.limits, key.id, body);
  const fields = { form: "step", key, cursor: cursor ?? firstCursor(body) } as const;
  const run = createStoredRun(tx, fields, body, start);
  walk(tx, run, enter);
  return run;
}

export function childRefs(project: string, { steps }: Body): WorkflowRef[] {
  return steps.filter((node) => node.kind === "subworkflow").map(({ definition: id, version }) => (
    { project, id, version, isStored: version !== undefined }
  ));
}
