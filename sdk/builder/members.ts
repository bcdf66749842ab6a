import type { Handler } from "../types/handlers.ts";
import { buildStep, type BuiltNode } from "./nodes.ts";
import type { StepOptions } from "./options.ts";
import type { InputOf, Only, ReturnEntry, Roots, With } from "./prior_types.ts";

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
