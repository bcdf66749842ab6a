// Where the user is. It lives after the `#`, since the paths before it belong to the API.

import { signal } from "@preact/signals";

type Params = Record<string, string | number | undefined>;

export interface Place {
  segments: string[];
  params: Record<string, string | undefined>;
}

export const place = signal(readPlace());

interface Move {
  from: Place;
  to: Place;
  /** Whether it was made by Back or Forward. */
  isRevisit: boolean;
}

const moveListeners = new Set<(move: Move) => void>();

// Only an entry of the history that was shown before has this state.
history.replaceState("visited", "");
addEventListener("hashchange", () => {
  const move = { from: place.value, to: readPlace(), isRevisit: history.state === "visited" };
  history.replaceState("visited", "");
  for (const listener of moveListeners) listener(move);
  place.value = move.to;
});

/** `listener` is called while the old place is still on the page. Gives the function that stops it. */
export function onMove(listener: (move: Move) => void): () => void {
  moveListeners.add(listener);
  return () => void moveListeners.delete(listener);
}

export function href(segments: string[], params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `#/${segments.map(encodeURIComponent).join("/")}${given.length > 0 ? `?${query}` : ""}`;
}

/** This screen, with some parameters changed. */
export function hrefWith(changes: Params): string {
  return href(place.value.segments, { ...place.value.params, ...changes });
}

export function go(target: string): void {
  location.hash = target;
}

/** Moves without adding to the history, as a selection or a search does. */
export function replace(target: string): void {
  history.replaceState("visited", "", target);
  place.value = readPlace();
}

function readPlace(): Place {
  const [route = "", query] = location.hash.slice(1).split(/\?(.*)/s);
  return {
    segments: route.split("/").filter(Boolean).map(decoded),
    params: Object.fromEntries(new URLSearchParams(query)),
  };
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
