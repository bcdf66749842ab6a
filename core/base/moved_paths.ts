/** Folders that have a new place: each is `[from, to]`. They apply in order. */
export type Moves = [string, string][];

/**
 * A copy of plain data, in whose texts every path under a moved folder has its new place. A signed
 * object is left alone: a model's provider refuses reasoning that was edited.
 */
export function withMovedPaths<Value>(value: Value, moves: Moves): Value {
  if (moves.length === 0) return value;
  const patterns = moves.map(([from, to]) => ({
    from: new RegExp(`${RegExp.escape(from)}(?![\\w-])`, "g"),
    to: () => to,
  }));
  const moved = (part: unknown): unknown => {
    if (typeof part === "string") {
      return patterns.reduce((text, { from, to }) => text.replace(from, to), part);
    }
    if (typeof part !== "object" || part === null) return part;
    if (Array.isArray(part)) return part.map(moved);
    if ("signature" in part || "thinkingSignature" in part) return part;
    return Object.fromEntries(Object.entries(part).map(([name, member]) => [name, moved(member)]));
  };
  return moved(value) as Value;
}
