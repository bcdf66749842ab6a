import { snakeCase, toWire } from "../casing.ts";
import type { DefinitionNode, NodeKind } from "../types/definitions.ts";
import type { Handler } from "../types/handlers.ts";
import type { StepOptions } from "./options.ts";
import type { InputOf, Only, ReturnEntry, Roots, With } from "./prior_types.ts";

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

/** The branches of a parallel, or the body of a foreach or a loop. Each call gives a new value. */
export class Members<Scope extends Roots<unknown, unknown>, Entries = unknown> {
  /** @internal */
  readonly nodes: readonly BuiltNode[];
  declare readonly "~entries"?: Entries;

  constructor(nodes: readonly BuiltNode[] = []) {
    this.nodes = nodes;
  }

  /** Adds a step. */
  step<Id extends string, Returned, const Options extends StepOptions = Record<never, never>>(
    id: Id,
    handler: Handler<InputOf<Options, Scope>, Scope["steps"], Returned>,
    options?: Only<Options, StepOptions>,
  ): Members<Scope, With<Entries, Id, ReturnEntry<Returned, Options>>> {
    return new Members([...this.nodes, buildStep("task", id, handler, options)]);
  }

  /** Adds a step that traces show as an agent's. */
  agent<Id extends string, Returned, const Options extends StepOptions = Record<never, never>>(
    id: Id,
    handler: Handler<InputOf<Options, Scope>, Scope["steps"], Returned>,
    options?: Only<Options, StepOptions>,
  ): Members<Scope, With<Entries, Id, ReturnEntry<Returned, Options>>> {
    return new Members([...this.nodes, buildStep("agent", id, handler, options)]);
  }
}

export type BuildMembers<Scope extends Roots<unknown, unknown>, Entries> = (
  members: Members<Scope>,
) => Members<Scope, Entries>;

export function membersOf<Scope extends Roots<unknown, unknown>, Entries>(
  id: string,
  build: BuildMembers<Scope, Entries>,
): readonly BuiltNode[] {
  const members = build(new Members());
  if (members instanceof Members) return members.nodes;
  throw new TypeError(`The function that builds "${id}" must return its steps: (b) => b.step(...)`);
}
