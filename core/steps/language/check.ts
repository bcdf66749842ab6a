import type { RaylineError } from "../../errors.ts";
import type { Json } from "../../json.ts";
import { MiB } from "../../limits.ts";
import { badField, parseOrRefuse } from "../../validation.ts";
import { Body, membersOf, type Node } from "./body.ts";
import { schemaFlaw } from "./input_schema.ts";
import { MAX_PATH_CHARS, parsePath, type Path } from "./path.ts";
import { type Read, readsOf, readsOfTemplate } from "./reads.ts";

const MAX_DEFINITION_BYTES = 2 * MiB;
const ROOTS = ["input", "steps", "run"];
const MEMBER_ROOTS: Partial<Record<Node["kind"], string[]>> = {
  foreach: ["item", "index"],
  loop: ["iter"],
};

/** Throws the first thing wrong with a definition's body, naming its field under `at`. */
export function checkBody(id: string, written: Json, at: Path): void {
  if (JSON.stringify(written).length > MAX_DEFINITION_BYTES) {
    throw refusal(
      at,
      `is larger than ${MAX_DEFINITION_BYTES / MiB} MiB. Pass data as input instead`,
    );
  }
  const body = parseOrRefuse(Body, written, { at, code: "bad_request" });
  const ids = new Set<string>();
  for (const [index, node] of body.steps.entries()) {
    const here = [...at, "steps", index];
    const inner = [...ROOTS, ...MEMBER_ROOTS[node.kind] ?? []];
    for (const [part, within] of [[node, []] as const, ...membersOf(node)]) {
      const partAt = [...here, ...within];
      if (ids.has(part.id)) throw refusal([...partAt, "id"], `"${part.id}" is used twice`);
      if (part.id === "status" && within[0] === "branches") {
        throw refusal([...partAt, "id"], "must not be status, which is the parallel's own");
      }
      ids.add(part.id);
      for (const read of readsOf(part)) {
        checkRead(read, part !== node || read.at[0] === "until" ? inner : ROOTS, partAt);
      }
    }
    if (node.kind === "subworkflow" && node.definition === id) {
      throw refusal([...here, "definition"], "names its own definition. Use a loop instead");
    }
  }
  for (const read of readsOfTemplate(body.output, ["output"])) checkRead(read, ROOTS, at);
  const flaw = body.input_schema === undefined ? undefined : schemaFlaw(body.input_schema);
  if (flaw) throw refusal([...at, "input_schema"], `is no JSON Schema: ${flaw}`);
}

function checkRead({ path, at }: Read, roots: string[], within: Path): void {
  const field = [...within, ...at];
  if (path === undefined) throw refusal(field, "has a ${ that is never closed");
  if (path.includes("${")) {
    throw refusal(field, "takes a bare path, such as input.items, with no ${}");
  }
  if (path.length > MAX_PATH_CHARS) {
    throw refusal(field, `a path may have at most ${MAX_PATH_CHARS} characters`);
  }
  const [root] = parsePath(path) ?? [];
  const shown = JSON.stringify(path.slice(0, 100));
  if (root === undefined) {
    throw refusal(field, `${shown} is no path such as steps.draft.output.items[0]`);
  }
  if (!roots.includes(String(root))) {
    throw refusal(field, `${shown} must start with one of ${roots.join(", ")} here`);
  }
}

function refusal(at: Path, problem: string): RaylineError {
  return badField(at, problem, "bad_request");
}
