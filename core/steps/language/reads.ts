import type { Json } from "../../json.ts";
import type { Node } from "./body.ts";
import { pathsOf } from "./predicate.ts";
import { splitTemplate, stringsOf } from "./template.ts";

export interface Read {
  /** As written. Unset for a `${` that never closes. */
  path: string | undefined;
  /** The keys that lead to it from its node. */
  at: (string | number)[];
}

/** Every path that a node reads itself, leaving out its members'. */
export function* readsOf(node: Node): Generator<Read> {
  for (const [path, at] of pathsOf(node.when, ["when"])) yield { path, at };
  if ("input" in node) yield* readsIn(node.input, "input");
  if (node.kind === "foreach") yield { path: node.over, at: ["over"] };
  if (node.kind === "wait_event") yield* readsIn(node.key, "key");
  if (node.kind === "sleep_until") yield* readsIn(node.at, "at");
  if (node.kind === "loop") {
    for (const [path, at] of pathsOf(node.until, ["until"])) yield { path, at };
  }
}

export function* readsIn(template: Json | undefined, field: string): Generator<Read> {
  for (const [text, at] of stringsOf(template, [field])) {
    const paths = splitTemplate(text)?.filter((_, index) => index % 2 === 1) ?? [undefined];
    for (const path of paths) yield { path, at };
  }
}
