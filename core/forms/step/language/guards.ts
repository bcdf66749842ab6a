// What a definition's paths can read. One that nothing ever fills reads as null, so in every run a
// template would pass on nothing, and a guard (`when` or `until`) would decide the same, in silence.

import type { Path } from "../../../base/expressions/path.ts";
import { holds, type Predicate } from "../../../base/expressions/predicate.ts";
import type { Json } from "../../../base/json.ts";
import type { Result } from "../results.ts";
import { membersOf, type Node } from "./body.ts";

/** The fields that a value has. Unset for the user's own data, which may have any. */
type Shape = { [field: string]: Shape } | undefined;

const STATUSES: Result["status"][] = ["succeeded", "failed", "timed_out", "skipped"];
const STATUS: Shape = {};
const RESULT: Shape = { status: STATUS, output: undefined, error: { class: {}, message: {} } };
const ITERATED_RESULT: Shape = { status: STATUS, outputs: undefined };
const ROOTS: Record<string, Shape> = {
  run: { run_id: {}, project: {}, definition_id: {}, definition_version: {} },
  iter: { index: {} },
};

export interface PathScope {
  /** By id, the nodes whose results are there when the path is read. */
  find(id: string): Node | undefined;
  /** All the nodes of the definition. */
  steps: Node[];
}

/** Why the path can never hold a value, if so. It finishes a sentence that begins with the path. */
export function pathFlaw([root, ...path]: Path, scope: PathScope): string | undefined {
  const [name, ...fields] = path;
  if (name === undefined) return undefined;
  if (root !== "steps") return unknownField(String(root), path, ROOTS[String(root)]);
  const node = scope.find(String(name));
  if (!node) return whyMissing(String(name), scope.steps);
  // A sleep that was skipped has a status, like any other node.
  if ((node.kind === "sleep" || node.kind === "sleep_until") && !node.when) {
    return `reads the sleep "${name}", which has no result`;
  }
  return unknownField(`steps.${name}`, fields, shapeOf(node));
}

/** Why a comparison with a status gives the same answer in every run, if so. */
export function statusFlaw(
  [root, name, ...fields]: Path,
  comparison: Predicate,
  find: PathScope["find"],
): string | undefined {
  const node = root === "steps" ? find(String(name)) : undefined;
  if (!node || fields.reduce((shape, field) => shape?.[field], shapeOf(node)) !== STATUS) {
    return undefined;
  }
  const { op, value } = comparison;
  const hint = `A status is one of ${STATUSES.join(", ")}`;
  if (op === "matches") {
    const fitsOne = STATUSES.some((status) => holds(comparison, () => status));
    return fitsOne ? undefined : `matches no status. ${hint}`;
  }
  if (op !== "eq" && op !== "ne" && op !== "in") return undefined;
  // A loop has no status until its first iteration has ended.
  const wrong = (op === "in" ? value as Json[] : [value])
    .find((one) => one !== null && !STATUSES.some((status) => status === one));
  if (wrong === undefined) return undefined;
  return `${JSON.stringify(wrong).slice(0, 100)} is no status. ${hint}`;
}

/** Why a comparison with an ask's choice gives the same answer in every run, if so. */
export function choiceFlaw(
  [root, name, ...fields]: Path,
  { op, value }: Predicate,
  find: PathScope["find"],
): string | undefined {
  const node = root === "steps" && fields.join(".") === "output.choice" && find(String(name));
  if (!node || node.kind !== "ask" || (op !== "eq" && op !== "ne" && op !== "in")) return undefined;
  const { choices = [] } = node;
  const wrong = (op === "in" ? value as Json[] : [value])
    .find((one) => one !== null && !choices.some((choice) => choice === one));
  if (wrong === undefined) return undefined;
  return `${JSON.stringify(wrong).slice(0, 100)} is none of the choices: ${choices.join(", ")}`;
}

function shapeOf(node: Node): Shape {
  if (node.kind === "ask") {
    const value = node.schema === undefined ? {} : { value: undefined };
    return { ...RESULT, output: { ...node.choices && { choice: {} }, text: {}, by: {}, ...value } };
  }
  if (node.kind !== "parallel") return "body" in node ? ITERATED_RESULT : RESULT;
  return { status: STATUS, ...Object.fromEntries(node.branches.map(({ id }) => [id, RESULT])) };
}

function unknownField(owner: string, [field, ...rest]: Path, shape: Shape): string | undefined {
  if (!shape || field === undefined) return undefined;
  if (Object.hasOwn(shape, field)) return unknownField(`${owner}.${field}`, rest, shape[field]);
  const fields = Object.keys(shape).slice(0, 20).join(", ");
  return `is never set: ${owner} has ${fields ? `only ${fields}` : "no fields"}`;
}

function whyMissing(id: string, steps: Node[]): string {
  if (steps.some((node) => node.id === id)) {
    return `reads the step "${id}", which has not ended by then. Read an earlier step`;
  }
  const owner = steps.find((node) => membersOf(node).some(([member]) => member.id === id));
  if (!owner) return `reads the step "${id}", which does not exist`;
  const result = `steps.${owner.id}.${owner.kind === "parallel" ? id : "outputs"}`;
  return `reads "${id}", which is inside "${owner.id}". Its result is in ${result}`;
}
