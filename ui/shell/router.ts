// The page's location. It is kept after the `#`, since the paths before it belong to the API.

import { signal } from "@preact/signals";

type Params = Record<string, string | number | undefined>;

export interface PageLocation {
  segments: string[];
  params: Record<string, string | undefined>;
}

export const pageLocation = signal(readLocation());

interface Navigation {
  from: PageLocation;
  to: PageLocation;
  /** Whether it was made by Back or Forward. */
  isRevisit: boolean;
}

const navigationListeners = new Set<(navigation: Navigation) => void>();

// Only an entry of the history that was shown before has this state.
history.replaceState("visited", "");
addEventListener("hashchange", () => {
  const navigation = {
    from: pageLocation.value,
    to: readLocation(),
    isRevisit: history.state === "visited",
  };
  history.replaceState("visited", "");
  for (const listener of navigationListeners) listener(navigation);
  pageLocation.value = navigation.to;
});

/** `listener` is called before the old screen is removed. Returns a function that unsubscribes. */
export function onNavigate(listener: (navigation: Navigation) => void): () => void {
  navigationListeners.add(listener);
  return () => void navigationListeners.delete(listener);
}

export function href(segments: string[], params: Params = {}): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `#/${segments.map(encodeURIComponent).join("/")}${given.length > 0 ? `?${query}` : ""}`;
}

/** This screen, with some parameters changed. */
export function hrefWith(changes: Params): string {
  return href(pageLocation.value.segments, { ...pageLocation.value.params, ...changes });
}

export function go(target: string): void {
  location.hash = target;
}

/** Navigates without adding to the history, as a selection or a search does. */
export function replace(target: string): void {
  history.replaceState("visited", "", target);
  pageLocation.value = readLocation();
}

function readLocation(): PageLocation {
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
