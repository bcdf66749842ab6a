// A scope's states with their transitions resolved: what the graph, lint and convert all read.

import { TAG_CONTENT } from "../../../base/tags/tags.ts";
import { splitChoices } from "../../../engine/asks/choices.ts";
import {
  ENTRY_NAMES,
  type Platform,
  README_FILE,
  runsOn,
  type Scope,
  type State,
  stateOf,
  statesCalled,
} from "../scopes/scope.ts";
import { isComputed, TAG_SHAPES, type TagShape, type WrittenTag, writtenTags } from "./tags.ts";

export interface Outline {
  scope: Scope;
  /** The files that could be the entry state. A valid workflow has one. */
  entries: string[];
  /** The state that the manifest's `finally` names, if any. */
  cleanups: string[];
  /** By file name. */
  states: Map<string, OutlinedState>;
}

export interface OutlinedState {
  state: State;
  transitions: Transition[];
}

export interface Transition extends WrittenTag {
  shape: TagShape;
  /** Set if the target is a state of this scope, and is known before the run. */
  to?: Reference;
  /** Likewise, if it is another workflow. */
  locator?: string;
  /** Other states that it names, if known before the run. Keyed by attribute or `choice LABEL`. */
  onward: Map<string, Reference>;
}

export interface Reference {
  name: string;
  /** None if it is missing, several if it is ambiguous. */
  files: string[];
}

export function outlineOf(scope: Scope, platform: Platform): Outline {
  const refer = (name: string): Reference => {
    const files = statesCalled(scope, name, platform);
    // A YAML state is one state, however many scripts it has.
    return { name, files: scope.kind === "yaml" ? files.slice(0, 1) : files };
  };
  const isListed = (file: string): boolean =>
    scope.kind === "yaml"
      ? refer(file).files.includes(file)
      : runsOn(platform, file) && file !== README_FILE;
  const states = new Map<string, OutlinedState>();
  const cleanups = scope.manifest.finally ? refer(scope.manifest.finally).files : [];
  const files = new Set([...Object.keys(scope.states).filter(isListed), ...cleanups]);
  for (const file of files) {
    const state = stateOf(scope, file)!;
    const transitions = writtenTags(state).map((written) => resolve(written, refer));
    states.set(file, { state, transitions });
    // Even a README runs if a tag names it.
    for (const named of transitions.flatMap(filesNamedBy)) files.add(named);
  }
  return { scope, entries: ENTRY_NAMES.flatMap((name) => refer(name).files), cleanups, states };
}

export function referencesOf({ to, onward }: Transition): Reference[] {
  return [...to ? [to] : [], ...onward.values()];
}

export function filesNamedBy(transition: Transition): string[] {
  return referencesOf(transition).flatMap(({ files }) => files);
}

function resolve(written: WrittenTag, refer: (name: string) => Reference): Transition {
  const { tag, target, attributes } = written;
  const shape = TAG_SHAPES[tag];
  const onward = new Map<string, Reference>();
  for (const attribute of Object.keys(shape.onward ?? {})) {
    const name = attributes.get(attribute)?.trim();
    if (name && !isComputed(name)) onward.set(attribute, refer(name));
  }
  for (
    const { label, next } of tag === "ask" && splitChoices(attributes.get("choices") ?? "") || []
  ) {
    if (!isComputed(next)) onward.set(`choice ${label}`, refer(next));
  }
  const transition = { ...written, shape, onward };
  if (target === undefined || isComputed(target)) return transition;
  return TAG_CONTENT[tag] === "state"
    ? { ...transition, to: refer(target) }
    : { ...transition, locator: target };
}

// Where an agent can get to from a state.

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
