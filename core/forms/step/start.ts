import { RaylineError } from "../../base/errors.ts";
import { timeOrderedHex } from "../../base/ids.ts";
import type { Json } from "../../base/json.ts";
import { valueFlaws } from "../../base/json_schema.ts";
import type { Tx } from "../../engine/engine.ts";
import type { RunStart, WorkflowRef } from "../../engine/form.ts";
import { createRun } from "../../engine/runs.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Cursor, Run } from "../../store/runs.ts";
import { bodyOf } from "./definitions.ts";
import { enter, firstCursor, walk } from "./interpreter/walk.ts";
import type { Body } from "./language/body.ts";

/** A fork starts at `cursor`. */
export function startStepRun(tx: Tx, key: VersionKey, start: RunStart, cursor?: Cursor): Run {
  const { lineage, input, limits = {} } = start;
  const body = bodyOf(tx.store, key);
  const { limits: own = {} } = body;
  const fields = {
    id: `run_${timeOrderedHex(tx.random, tx.nowMs, 26)}`,
    form: "step",
    definitionId: key.id,
    definitionVersion: key.version,
    titleTemplate: body.title,
    cursor: cursor ?? firstCursor(body),
    maxSteps: limits.maxSteps ?? own.max_steps,
    maxCostUsd: limits.maxCostUsd ?? own.max_cost_usd,
    configuredCostUsd: own.max_cost_usd,
    timeoutMs: limits.timeoutMs ?? own.run_timeout_ms,
  } as const;
  const run = createRun(tx, fields, lineage, input);
  start.onCreated?.(run);
  walk(tx, run, enter);
  return run;
}

/** Only a step workflow has versions to name. */
export function childRefs(project: string, { steps }: Body): WorkflowRef[] {
  return steps.filter((node) => node.kind === "subworkflow").map(({ definition: id, version }) => (
    { project, id, version, form: version === undefined ? undefined : "step" }
  ));
}

export function checkInput({ input_schema: schema }: Body, input: Json = null): void {
  const [message] = schema === undefined ? [] : valueFlaws(schema, input, "input");
  if (message) {
    throw new RaylineError({ code: "bad_request", message, details: { field: "input" } });
  }
}
