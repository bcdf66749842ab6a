const MAX_COMPARED_CHARS = 64;

/** The known name that `typed` is most likely a slip for, if any is close. */
export function nearestName(typed: string, known: Iterable<string>): string | undefined {
  if (typed.length > MAX_COMPARED_CHARS) return undefined;
  let nearest: string | undefined;
  let tooManyEdits = Math.ceil(typed.length / 3) + 1;
  for (const name of known) {
    if (Math.abs(name.length - typed.length) >= tooManyEdits) continue;
    const edits = editDistance(typed.toLowerCase(), name.toLowerCase());
    if (edits < tooManyEdits && edits < typed.length) [nearest, tooManyEdits] = [name, edits];
  }
  return nearest;
}

function editDistance(from: string, to: string): number {
  let above = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 0; row < from.length; row++) {
    const current = [row + 1];
    for (let column = 0; column < to.length; column++) {
      const replaced = above[column]! + (from[row] === to[column] ? 0 : 1);
      current.push(Math.min(replaced, above[column + 1]! + 1, current[column]! + 1));
    }
    above = current;
  }
  return above[to.length]!;
}

/** The nearest name as a hint, if there is one. */
export function didYouMean(typed: string, known: Iterable<string>): string | undefined {
  const nearest = nearestName(typed, known);
  return nearest === undefined || nearest === typed ? undefined : `Did you mean ${nearest}?`;
}
