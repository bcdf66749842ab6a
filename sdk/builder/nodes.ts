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
  for (const [name, value] of Object.entries(options)) {
    refuseFunctions(value, `The option ${name} of "${id}"`);
  }
  return { node: { id, kind, ...Object.fromEntries(fields) }, handlers: [] };
}

/** JSON silently drops a function, and a step would then run with no guard or no input. */
export function refuseFunctions(setting: unknown, name: string): void {
  JSON.stringify(setting, (_key, value: unknown) => {
    if (typeof value !== "function") return value;
    throw new TypeError(
      `${name} holds a function, which the daemon cannot run. Write a guard as data, such as ` +
        '{ path: "steps.score.output", op: "lt", value: 0.6 }, and a value as a template, ' +
        'such as "${steps.score.output}"',
    );
  });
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
