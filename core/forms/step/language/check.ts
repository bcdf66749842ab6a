import type { RaylineError } from "../../../base/errors.ts";
import { MAX_PATH_CHARS, parsePath, type Path } from "../../../base/expressions/path.ts";
import type { Json } from "../../../base/json.ts";
import { MiB } from "../../../base/limits.ts";
import { checkNamedLimits, type SharedLimit } from "../../../base/shared_limits.ts";
import { badField, parseOrRefuse } from "../../../base/validation.ts";
import { checkSchema } from "../../../engine/definitions.ts";
import { Body, isTask, membersOf, type Node } from "./body.ts";
import { choiceFlaw, pathFlaw, type PathScope, statusFlaw } from "./guards.ts";
import { type Read, readsOf, readsOfTemplate } from "./reads.ts";

const MAX_DEFINITION_BYTES = 2 * MiB;
const MAX_SCHEMAS_MS = 1000;

const ROOTS = ["input", "steps", "run"];
const MEMBER_ROOTS: Partial<Record<Node["kind"], string[]>> = {
  foreach: ["item", "index"],
  loop: ["iter"],
};

export function checkLimitNames(limits: SharedLimit[], id: string, { steps }: Body): void {
  const tasks = steps.flatMap((node) =>
    isTask(node) ? [node] : membersOf(node).map(([one]) => one)
  );
  const named = tasks.flatMap(({ id, limit }) => limit ? { step: id, name: limit } : []);
  checkNamedLimits(limits, id, named);
}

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
  const earlier = new Map<string, Node>();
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
        const isInside = part !== node || read.at[0] === "until";
        const own = isInside ? readableInside(node, read) : [];
        const find = (id: string) => earlier.get(id) ?? own.find((one) => one.id === id);
        const path = checkRead(read, isInside ? inner : ROOTS, partAt, { find, steps: body.steps });
        const never = read.comparison &&
          (statusFlaw(path, read.comparison, find) ?? choiceFlaw(path, read.comparison, find));
        if (never) throw refusal([...partAt, ...read.at.with(-1, "value")], never);
      }
    }
    if (node.kind === "subworkflow" && node.definition === id) {
      throw refusal([...here, "definition"], "names its own definition. Use a loop instead");
    }
    earlier.set(node.id, node);
  }
  const atEnd = { find: (id: string) => earlier.get(id), steps: body.steps };
  for (const read of readsOfTemplate(body.output, ["output"])) checkRead(read, ROOTS, at, atEnd);
  checkSchema(body.input_schema, [...at, "input_schema"]);
  const deadlineMs = performance.now() + MAX_SCHEMAS_MS;
  for (const [index, node] of body.steps.entries()) {
    if (node.kind !== "ask" || node.schema === undefined) continue;
    const field = [...at, "steps", index, "schema"];
    if (performance.now() > deadlineMs) {
      throw refusal(field, `the asks' schemas take over ${MAX_SCHEMAS_MS} ms to check. Use fewer`);
    }
    checkSchema(node.schema, field);
  }
}

/** A loop's body may read the iterations so far, and its `until` also the one just ended. */
function readableInside(node: Node, read: Read): Node[] {
  if (node.kind !== "loop") return [];
  return read.at[0] === "until" ? [node, node.body] : [node];
}

/** Returns the parsed path, or throws if it is malformed, starts outside `roots` or is never set. */
function checkRead({ path, at }: Read, roots: string[], within: Path, scope: PathScope): Path {
  const field = [...within, ...at];
  if (path === undefined) throw refusal(field, "has a ${ that is never closed");
  if (path.includes("${")) {
    throw refusal(field, "takes a bare path, such as input.items, with no ${}");
  }
  if (path.length > MAX_PATH_CHARS) {
    throw refusal(field, `a path may have at most ${MAX_PATH_CHARS} characters`);
  }
  const parts = parsePath(path);
  const shown = quoted(path);
  if (!parts) {
    throw refusal(field, `${shown} is no path such as steps.draft.output.items[0]`);
  }
  if (!roots.includes(String(parts[0]))) {
    throw refusal(field, `${shown} must start with one of ${roots.join(", ")} here`);
  }
  const flaw = pathFlaw(parts, scope);
  if (flaw) throw refusal(field, `${shown} ${flaw}`);
  return parts;
}

function quoted(path: string): string {
  return JSON.stringify(path.slice(0, 100));
}

function refusal(at: Path, problem: string): RaylineError {
  return badField(at, problem, "bad_request");
}
