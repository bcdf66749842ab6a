// Why did a step get what it got? This walks back through the paths that it read.

import type { StepCause, StepError } from "../../../protocol/replies/runs.ts";
import { BoundedCache } from "../../base/bounded_cache.ts";
import { isJsonObject } from "../../base/json.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { bodyOfRun } from "./definitions.ts";
import { RunData } from "./interpreter/run_data.ts";
import { isTask, membersOf, type Node } from "./language/body.ts";
import { parsePath, type Path } from "../../base/expressions/path.ts";
import { kindOf } from "../../base/expressions/predicate.ts";
import { readsOf } from "./language/reads.ts";
import { ResultError } from "./results.ts";
import { nodeIdOf } from "./step_key.ts";

const MAX_LINKS = 512;

/** A step that the run has reached. */
interface Step {
  key: string;
  node: Node;
  /** Where its node stands in the definition. */
  order: number;
  status: string;
  attempts: number;
  error?: StepError;
  hasOutput: boolean;
}

interface Link {
  ancestor: Step;
  consumer: Step;
  text: string;
  path: Path;
  isSilent: boolean;
}

export function causeOf(
  store: Store,
  run: Run,
  stepKey: string,
  maxDepth: number,
): StepCause | undefined {
  const data = new RunData(store, run);
  const lookUp = stepFinder(store, run, data);
  const known = new BoundedCache<Step | undefined>(Infinity);
  const find = (key: string) => known.get(key, () => lookUp(key));
  const origin = find(stepKey);
  if (!origin) return undefined;
  const chain: StepCause["chain"] = [];
  const linked = new Set<string>();
  const visited = new Set([origin.key]);
  let frontier = [{ step: origin, isSilent: true }];
  let truncated = false;
  for (let depth = 1; frontier.length > 0 && !truncated; depth++) {
    const links = frontier.flatMap(({ step, isSilent }) => linksOf(step, isSilent, find))
      .sort((a, b) => a.ancestor.order - b.ancestor.order);
    frontier = [];
    for (const link of links) {
      const { ancestor, text, isSilent } = link;
      if (linked.has(`${ancestor.key} ${text}`)) continue;
      if ((truncated = depth > maxDepth || chain.length === MAX_LINKS)) break;
      linked.add(`${ancestor.key} ${text}`);
      chain.push(linkToWire(link, depth, data));
      if (!visited.has(ancestor.key)) frontier.push({ step: ancestor, isSilent });
      visited.add(ancestor.key);
    }
  }
  const { status, attempts, error } = origin;
  return { run_id: run.id, step_key: stepKey, status, attempts, error, truncated, chain };
}

function linksOf(
  consumer: Step,
  isSilentSoFar: boolean,
  find: (key: string) => Step | undefined,
): Link[] {
  const { node, key } = consumer;
  const members = membersOf(node).map(([task]) => task)
    .filter(({ id }) => node.kind !== "parallel" || key === node.id || key === `${node.id}/${id}`);
  return [node, ...members].flatMap((part) => [...readsOf(part)]).flatMap(({ path: text = "" }) => {
    const path = parsePath(text) ?? [];
    const [root, nodeId, branchId] = path;
    if (root !== "steps" || nodeId === node.id) return [];
    const ancestor = find(`${nodeId}/${branchId}`) ?? find(String(nodeId));
    if (!ancestor) return [];
    return {
      ancestor,
      consumer,
      text,
      path,
      isSilent: isSilentSoFar && ancestor.status === "succeeded",
    };
  });
}

function linkToWire(
  { ancestor, consumer, text, path, isSilent }: Link,
  depth: number,
  data: RunData,
) {
  const value = data.reader()(path);
  const isEmpty = value === null || value === "" ||
    (kindOf(value) !== "number" && typeof value === "object" && Object.keys(value).length === 0);
  return {
    step_key: ancestor.key,
    status: ancestor.status,
    attempts: ancestor.attempts,
    template_path: text,
    consumed_by: consumer.key,
    depth,
    silent_producer: isSilent,
    ...ancestor.hasOutput && { value_kind: kindOf(value), value_empty: isEmpty },
  };
}

function stepFinder(store: Store, run: Run, data: RunData): (key: string) => Step | undefined {
  const nodes = bodyOfRun(store, run).steps;
  const orders = new Map(nodes.map(({ id }, order) => [id, order]));
  return (key) => {
    const order = orders.get(nodeIdOf(key)) ?? -1;
    const node = nodes[order];
    if (!node) return undefined;
    const attempt = store.attempts.latestOfStep.get({ runId: run.id, stepKey: key });
    if (attempt) {
      const { status, error, output } = attempt;
      return {
        key,
        node,
        order,
        status,
        error,
        attempts: attempt.attempt + 1,
        hasOutput: output !== undefined,
      };
    }
    // A container, a sleep or a subworkflow writes no attempt of its own.
    const at = run.cursor?.index ?? 0;
    if (key !== node.id || isTask(node) || order > at) return undefined;
    const result = data.result(key);
    const status = order === at && run.status === "running"
      ? "started"
      : result?.status ?? (order < at ? "succeeded" : "failed");
    const members = ["/", "["].flatMap((mark) =>
      store.attempts.latestOfSteps.all({ runId: run.id, prefix: key + mark })
    );
    const attempts = members.reduce((sum, { attempt }) => sum + attempt + 1, 0);
    const hasOutput = isJsonObject(result) &&
      (node.kind !== "subworkflow" || result.output !== undefined);
    return {
      key,
      node,
      order,
      status: String(status),
      error: ResultError.optional().parse(result?.error),
      attempts,
      hasOutput,
    };
  };
}
