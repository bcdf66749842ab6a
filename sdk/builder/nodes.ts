import { snakeCase, toWire } from "../casing.ts";
import type { DefinitionNode, NodeKind } from "../types/definitions.ts";
import type { Handler } from "../types/handlers.ts";

/** A node as the daemon gets it, with the code that stays in this process. */
export interface BuiltNode {
  node: DefinitionNode;
  /** By step key, cut at any `[`. */
  handlers: [string, Handler][];
}

/** Only names of options change. Templates and predicates are the author's, as written. */
export function buildNode(kind: NodeKind, id: string, options: object = {}): BuiltNode {
  const fields = Object.entries(options)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => [snakeCase(name), name === "retry" ? toWire(value) : value]);
  return { node: { id, kind, ...Object.fromEntries(fields) }, handlers: [] };
}

export function buildStep(
  kind: "task" | "agent",
  id: string,
  handler: Handler<never, never>,
  options: object | undefined,
): BuiltNode {
  if (typeof handler !== "function") throw new TypeError(`Step "${id}" needs a handler function`);
  return { ...buildNode(kind, id, options), handlers: [[id, handler as Handler]] };
}

export function buildParallel(
  id: string,
  branches: readonly BuiltNode[],
  options?: object,
): BuiltNode {
  return {
    ...buildNode("parallel", id, { ...options, branches: branches.map(({ node }) => node) }),
    handlers: branches.flatMap(({ handlers }) => handlers)
      .map(([branchId, handler]) => [`${id}/${branchId}`, handler]),
  };
}

export function buildRepeat(
  kind: "foreach" | "loop",
  id: string,
  [body, ...extra]: readonly BuiltNode[],
  options: object,
): BuiltNode {
  if (!body || extra.length > 0) {
    throw new TypeError(`The body of ${kind} "${id}" must be exactly one step or agent`);
  }
  return {
    ...buildNode(kind, id, { ...options, body: body.node }),
    handlers: body.handlers.map(([, handler]) => [id, handler]),
  };
}
