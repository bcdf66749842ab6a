import type { Tx } from "../../engine/engine.ts";
import type { ChildPins } from "../../engine/form.ts";
import { createRun, type Lineage } from "../../engine/runs.ts";
import { RaylineError } from "../../base/errors.ts";
import type { Json } from "../../base/json.ts";
import { timeOrderedHex } from "../../base/ids.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Ceilings, Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { bodyOf, definitionNotFound, findVersion } from "./definitions.ts";
import { enter } from "./interpreter/enter.ts";
import { firstCursor, walk } from "./interpreter/walk.ts";
import { inputFlaw } from "./language/input_schema.ts";

interface StartOptions {
  /** Pins the children of the run's whole tree. */
  versions?: ChildPins;
  /** Each that is given replaces the definition's own. */
  ceilings?: Ceilings;
  onCreated?(run: Run): void;
}

export function startStepRun(
  tx: Tx,
  key: VersionKey,
  lineage: Lineage,
  input: Json | undefined,
  { versions = {}, ceilings = {}, onCreated }: StartOptions = {},
): Run {
  const body = bodyOf(tx.store, key);
  const { limits = {}, input_schema: schema } = body;
  const flaw = schema === undefined ? undefined : inputFlaw(schema, input ?? null);
  if (flaw) {
    throw new RaylineError({ code: "bad_request", message: flaw, details: { field: "input" } });
  }
  const run = createRun(
    tx,
    {
      id: `run_${timeOrderedHex(tx.random, tx.nowMs, 26)}`,
      form: "step",
      definitionId: key.id,
      definitionVersion: key.version,
      cursor: firstCursor(body),
      maxSteps: ceilings.maxSteps ?? limits.max_steps,
      maxCostUsd: ceilings.maxCostUsd ?? limits.max_cost_usd,
      timeoutMs: ceilings.timeoutMs ?? limits.run_timeout_ms,
    },
    lineage,
    input,
  );
  if (Object.keys(versions).length > 0) {
    tx.store.runValues.set.run({ runId: run.id, name: "versions", value: versions });
  }
  onCreated?.(run);
  walk(tx, run, enter);
  return run;
}

/**
 * What each child that the tree names without a version means as of now. `locate` is asked about
 * every one, and gives where it is if it is a state workflow.
 */
export function childPins(
  store: Store,
  root: VersionKey,
  locate: (id: string) => string | undefined,
): ChildPins {
  const pins = new Map<string, number | string>();
  const reached = new Map([[`${root.id}@${root.version}`, root]]);
  for (const parent of reached.values()) {
    for (const node of bodyOf(store, parent).steps) {
      if (node.kind !== "subworkflow") continue;
      const location = node.version === undefined ? locate(node.definition) : undefined;
      if (location !== undefined) {
        pins.set(node.definition, location);
        continue;
      }
      const child = findVersion(store, root.project, node.definition, node.version);
      if (!child) throw definitionNotFound(root.project, node.definition, node.version);
      if (node.version === undefined) pins.set(child.id, child.version);
      reached.set(`${child.id}@${child.version}`, child);
    }
  }
  return Object.fromEntries(pins);
}
