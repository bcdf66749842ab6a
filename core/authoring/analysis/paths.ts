// Where an agent can get to from a state.

import { filesNamedBy, type Outline, type Transition } from "./outline.ts";

/** For each reachable state, the fewest transitions that lead to it from `starts`. */
export function distancesFrom(outline: Outline, starts: string[]): Map<string, number> {
  return walk(outline, starts, filesNamedBy);
}

/** The states whose result ends the call, or the agent, that began at one of `starts`. */
export function resultStatesFrom(outline: Outline, starts: string[]): string[] {
  return [...walk(outline, starts, filesInSameFrame).keys()]
    .filter((file) => hasResult(outline, file));
}

export function hasResult({ states }: Outline, file: string): boolean {
  return states.get(file)?.transitions.some(({ shape }) => shape.flow === "returns") ?? false;
}

function filesInSameFrame(transition: Transition): string[] {
  return filesNamedBy(
    transition.shape.flow === "moves" ? transition : { ...transition, to: undefined },
  );
}

function walk(
  { states }: Outline,
  starts: string[],
  follow: (transition: Transition) => string[],
): Map<string, number> {
  const distances = new Map(starts.map((file) => [file, 0]));
  for (const [file, distance] of distances) {
    for (const next of states.get(file)?.transitions.flatMap(follow) ?? []) {
      if (!distances.has(next)) distances.set(next, distance + 1);
    }
  }
  return distances;
}
