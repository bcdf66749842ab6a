// Which steps of one version of a workflow the code of another version can run.
//
// A handler may read the result of anything that comes before its step in its own body. So it can
// serve a run of another version only if that run has been through all of those too.

import { BoundedCache } from "../../base/bounded_cache.ts";
import { formOf } from "../../engine/definitions.ts";
import type { StepFilter } from "../../engine/queue.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Store } from "../../store/store.ts";
import { bodyOf } from "./definitions.ts";
import { type Body, isTask, membersOf, type Node } from "./language/body.ts";

const MAX_CACHED_NODES = 100_000;

// By the hashes of both bodies, so it is never stale.
const filters = new BoundedCache<StepFilter>(MAX_CACHED_NODES);

/** The steps of `runVersion` that a worker whose code is the version `code` can serve. */
export function stepsServedBy(
  store: Store,
  code: VersionKey,
  runVersion: number,
): StepFilter | undefined {
  const run = { ...code, version: runVersion };
  if (formOf(store, code) !== "step" || formOf(store, run) !== "step") return undefined;
  if (code.version === runVersion) return "all";
  const codeHash = store.definitions.hashOf.one(code).hash;
  return filters.get(codeHash + store.definitions.hashOf.one(run).hash, (weigh) => {
    const runBody = bodyOf(store, run);
    const served = nodesServed(bodyOf(store, code), runBody);
    weigh(served.size + 1);
    const isAllServed = runBody.steps.every((node) => served.has(node.id) || !hasHandlers(node));
    return isAllServed ? "all" : (nodeId) => served.has(nodeId);
  });
}

/** The ids of the run's nodes. A parallel counts only if the code has all of its branches. */
function nodesServed(code: Body, run: Body): Set<string> {
  const runIndexes = new Map(
    run.steps.flatMap((node, index) => resultsOf(node).map((result) => [result, index])),
  );
  const runNodes = new Map(run.steps.map((node, index) => [node.id, { node, index }]));
  const served = new Set<string>();
  /** The highest index in the run of any result that the code's nodes so far produce. */
  let lastNeeded = -1;
  for (const node of code.steps) {
    const results = new Set(resultsOf(node));
    const same = runNodes.get(node.id);
    if (
      same && same.index > lastNeeded && hasHandlers(node) &&
      resultsOf(same.node).every((result) => results.has(result))
    ) served.add(node.id);
    for (const result of results) {
      lastNeeded = Math.max(lastNeeded, runIndexes.get(result) ?? Infinity);
    }
  }
  return served;
}

function hasHandlers(node: Node): boolean {
  return isTask(node) || membersOf(node).length > 0;
}

/** Where the node's results are in `prior`. Nodes that differ in that are not the same step. */
export function resultsOf(node: Node): string[] {
  if (node.kind === "parallel") return node.branches.map(({ id }) => `${node.id}.${id}.output`);
  if (node.kind === "sleep" || node.kind === "sleep_until") return [node.id];
  return [`${node.id}.${"body" in node ? "outputs" : "output"}`];
}
