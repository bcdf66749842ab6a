// A workflow as nodes and edges, in plain JSON, for whatever draws it.

import { describePredicate } from "../../../base/expressions/predicate.ts";
import type { TagName } from "../../../base/tags/tags.ts";
import { isScriptFile, type Scope, stemOf } from "../scopes/scope.ts";
import {
  hasResult,
  type Outline,
  outlineOf,
  type Reference,
  resultStatesFrom,
  type Transition,
} from "./outline.ts";

const MAX_CONDITION_CHARS = 60;

export type Graph = {
  /** Unset unless there is exactly one entry state. */
  entry?: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
};

export type GraphNode = {
  /** A state's file name. Any other node's id holds a `/`, which no state's can. */
  id: string;
  /** What to show: a state's name without its extension, or a locator. */
  name: string;
  kind: "prompt" | "script" | "workflow" | "missing" | "end";
  /** Those that a prompt sets for itself. */
  backend?: string;
  tools?: string[];
};

export type GraphEdge = {
  from: string;
  to: string;
  /** The tag that takes this edge, so `result` for the way back from a call. */
  tag: TagName | "finally";
  dashed: boolean;
  label: string;
};

export function graphOf(scope: Scope, { windows = false }: { windows?: boolean } = {}): Graph {
  return new GraphBuilder(outlineOf(scope, windows ? "windows" : "unix")).build();
}

/** A node's name, with the backend if the state has its own. */
export function titleOf({ name, backend }: GraphNode): string {
  return backend ? `${name} (${backend})` : name;
}

/** What an edge's label ends with, such as ` when verdict = approve`. */
function conditionOf({ when }: Transition): string {
  if (!when) return "";
  const text = describePredicate(when).replace(/(?<=^|[ (])output\./g, "");
  const cut = text.slice(0, MAX_CONDITION_CHARS).toWellFormed();
  return ` when ${cut.length < text.length ? `${cut}…` : text}`;
}

class GraphBuilder {
  readonly #outline: Outline;
  readonly #nodes = new Map<string, GraphNode>();
  /** Keyed by content, since a script often spells one transition several times. */
  readonly #edges = new Map<string, GraphEdge>();
  readonly #resultsInCalls = new Set<string>();
  readonly #childStarts: string[] = [];

  constructor(outline: Outline) {
    this.#outline = outline;
  }

  build(): Graph {
    const { entries, states } = this.#outline;
    this.#addStates();
    for (const [file, { transitions }] of states) {
      for (const transition of transitions) this.#addTransition(file, transition);
    }
    this.#addEnds();
    this.#addCleanup();
    return {
      ...entries.length === 1 && { entry: entries[0] },
      nodes: [...this.#nodes.values()],
      edges: [...this.#edges.values()],
    };
  }

  #addStates(): void {
    const files = [...this.#outline.states.keys()];
    const byStem = Map.groupBy(files, stemOf);
    for (const id of files) {
      const name = byStem.get(stemOf(id))!.length > 1 ? id : stemOf(id);
      const { state } = this.#outline.states.get(id)!;
      const { backend, tools } = state.type === "prompt" ? state : {};
      this.#nodes.set(id, {
        id,
        name,
        kind: isScriptFile(id) ? "script" : "prompt",
        ...backend && { backend: backend.name },
        ...tools && { tools },
      });
    }
  }

  #addTransition(file: string, transition: Transition): void {
    const { tag, shape, attributes, onward } = transition;
    const label = (attributes.get("input") ? `${tag} [input]` : tag) + conditionOf(transition);
    const targets = this.#targetsOf(transition);
    this.#connect([file], targets, { tag, dashed: shape.dashed ?? false, label });
    if (shape.flow === "forks") this.#childStarts.push(...targets);

    const returners = shape.flow === "calls" ? this.#returnersOf(transition, targets) : [];
    for (const [attribute, reference] of onward) {
      const next = this.#nodesOf(reference);
      const style = {
        tag,
        ...shape.onward?.[attribute] ?? { label: attribute, dashed: false },
      };
      // An ask has no target, so its condition goes on these edges.
      if (targets.length === 0) style.label += conditionOf(transition);
      if (returners.length === 0) this.#connect([file], next, style);
      const caller = this.#nodes.get(file)!.name;
      this.#connect(returners, next, { ...style, tag: "result", label: `return (${caller})` });
    }
  }

  /** The nodes that hand control back to the caller. Another workflow does so as a whole. */
  #returnersOf({ locator }: Transition, callees: string[]): string[] {
    if (locator !== undefined) return callees;
    const results = resultStatesFrom(this.#outline, callees);
    for (const file of results) this.#resultsInCalls.add(file);
    return results;
  }

  #addEnds(): void {
    const outline = this.#outline;
    const outermost = new Set(
      resultStatesFrom(outline, [...outline.entries, ...outline.cleanups, ...this.#childStarts]),
    );
    const ending = [...outline.states.keys()].filter((file) =>
      outermost.has(file) || (hasResult(outline, file) && !this.#resultsInCalls.has(file))
    );
    for (const [index, file] of ending.entries()) {
      const id = `end/${index + 1}`;
      this.#nodes.set(id, { id, name: "end", kind: "end" });
      for (const transition of outline.states.get(file)!.transitions) {
        if (transition.tag !== "result") continue;
        const label = `result${conditionOf(transition)}`;
        this.#connect([file], [id], { tag: "result", dashed: false, label });
      }
    }
  }

  #addCleanup(): void {
    const { cleanups } = this.#outline;
    if (cleanups.length === 0) return;
    const id = "end/any";
    this.#nodes.set(id, { id, name: "end", kind: "end" });
    this.#connect([id], cleanups, {
      tag: "finally",
      dashed: true,
      label: "finally",
    });
  }

  #targetsOf({ to, locator }: Transition): string[] {
    if (locator !== undefined) return [this.#addExternalNode("workflow", locator)];
    return to ? this.#nodesOf(to) : [];
  }

  #nodesOf({ name, files }: Reference): string[] {
    return files.length > 0 ? files : [this.#addExternalNode("missing", name)];
  }

  #addExternalNode(kind: "workflow" | "missing", name: string): string {
    const id = `${kind}/${name}`;
    this.#nodes.set(id, { id, name, kind });
    return id;
  }

  #connect(sources: string[], targets: string[], style: Omit<GraphEdge, "from" | "to">): void {
    for (const from of sources) {
      for (const to of targets) {
        this.#edges.set(JSON.stringify([from, to, style.label]), { from, to, ...style });
      }
    }
  }
}
