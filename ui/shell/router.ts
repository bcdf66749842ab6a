// Where the user is. It lives after the `#`, since the paths before it belong to the API.

import { signal } from "@preact/signals";

type Params = Record<string, string | number | undefined>;

interface Place {
  segments: string[];
  params: Record<string, string | undefined>;
}

export const place = signal(readPlace());

addEventListener("hashchange", () => place.value = readPlace());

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
  history.replaceState(null, "", target);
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
