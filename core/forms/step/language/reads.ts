// The paths that a definition reads, each with where it is written.

import { type Path, templatePaths } from "../../../base/expressions/path.ts";
import type { Predicate } from "../../../base/expressions/predicate.ts";
import { isJsonObject, type Json } from "../../../base/json.ts";
import type { Node } from "./body.ts";

export interface Read {
  /** As written. Unset for a `${` that never closes. */
  path: string | undefined;
  /** The keys that lead to it from its node. */
  at: Path;
  /** The comparison that it is the path of, if any. */
  comparison?: Predicate;
}

/** Every path that a node reads itself, leaving out its members'. */
export function* readsOf(node: Node): Generator<Read> {
  yield* readsOfPredicate(node.when, ["when"]);
  if ("input" in node) yield* readsOfTemplate(node.input, ["input"]);
  if (node.kind === "foreach") yield { path: node.over, at: ["over"] };
  if (node.kind === "wait_event") yield* readsOfTemplate(node.key, ["key"]);
  if (node.kind === "ask") yield* readsOfTemplate(node.question, ["question"]);
  if (node.kind === "sleep_until") yield* readsOfTemplate(node.at, ["at"]);
  if (node.kind === "loop") yield* readsOfPredicate(node.until, ["until"]);
}

export function* readsOfTemplate(template: Json | undefined, at: Path): Generator<Read> {
  if (typeof template === "string") {
    const paths = templatePaths(template) ?? [undefined];
    for (const path of paths) yield { path, at };
  } else if (Array.isArray(template)) {
    for (const [index, item] of template.entries()) yield* readsOfTemplate(item, [...at, index]);
  } else if (isJsonObject(template)) {
    for (const [key, item] of Object.entries(template)) yield* readsOfTemplate(item, [...at, key]);
  }
}

function* readsOfPredicate(predicate: Predicate | undefined, at: Path): Generator<Read> {
  if (!predicate) return;
  const { path } = predicate;
  if (path !== undefined) yield { path, at: [...at, "path"], comparison: predicate };
  for (const name of ["all", "any"] as const) {
    for (const [index, part] of predicate[name]?.entries() ?? []) {
      yield* readsOfPredicate(part, [...at, name, index]);
    }
  }
  yield* readsOfPredicate(predicate.not, [...at, "not"]);
}
