// What a guard (`when` or `until`) can read. A path that nothing ever fills reads as null, so a
// guard on it would give the same answer in every run, and skip or run its step in silence.

import { membersOf, type Node } from "./body.ts";
import type { Path } from "./path.ts";

const FIELDS_OF_ROOT: Record<string, string[]> = {
  run: ["run_id", "project", "definition_id", "definition_version"],
  iter: ["index"],
};

export interface GuardScope {
  /** By id, the nodes whose results are there when the guard is tested. */
  find(id: string): Node | undefined;
  /** All the nodes of the definition. */
  steps: Node[];
}

/** Why the path can never hold a value, if so. It finishes a sentence that begins with the path. */
export function guardPathFlaw([root, name, field]: Path, scope: GuardScope): string | undefined {
  if (name === undefined) return undefined;
  if (root !== "steps") return unknownField(String(root), name, FIELDS_OF_ROOT[String(root)]);
  const node = scope.find(String(name));
  if (!node) return whyMissing(String(name), scope.steps);
  // A sleep that was skipped has a status, like any other node.
  if ((node.kind === "sleep" || node.kind === "sleep_until") && !node.when) {
    return `reads the sleep "${name}", which has no result`;
  }
  return field === undefined ? undefined : unknownField(`steps.${name}`, field, fieldsOf(node));
}

function fieldsOf(node: Node): string[] {
  if (node.kind === "parallel") return ["status", ...node.branches.map(({ id }) => id)];
  return "body" in node ? ["status", "outputs"] : ["status", "output", "error"];
}

function unknownField(owner: string, field: Path[number], fields?: string[]): string | undefined {
  if (!fields || fields.includes(String(field))) return undefined;
  return `is never set: ${owner} has only ${fields.slice(0, 20).join(", ")}`;
}

function whyMissing(id: string, steps: Node[]): string {
  if (steps.some((node) => node.id === id)) {
    return `reads the step "${id}", which has not ended when this is tested. Read an earlier step`;
  }
  const owner = steps.find((node) => membersOf(node).some(([member]) => member.id === id));
  if (!owner) return `reads the step "${id}", which does not exist`;
  const result = `steps.${owner.id}.${owner.kind === "parallel" ? id : "outputs"}`;
  return `reads "${id}", which is inside "${owner.id}". Its result is in ${result}`;
}
