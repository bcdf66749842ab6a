// Coming back to a list finds it as it was left: its filters, its scroll, and the row last opened.

import { useEffect } from "preact/hooks";
import { href, onNavigate, type PageLocation, pageLocation } from "./router.ts";

/** Which of these elements scrolls depends on the screen, and on its width. */
const SCROLLERS = ["main", ".scroller", ".pane-list"];
const MAX_REMEMBERED = 100;

/** By screen. */
const lastLists = new Map<string, string>();
/** By address: how far down each scroller was. */
const scrolls = new Map<string, number[]>();

/** A screen's list with the filters that it last had, for a breadcrumb. */
export function listHref(screen: string): string {
  return lastLists.get(screen) ?? href([screen]);
}

/** Renders nothing. Unmounting it, as a sign-out does, clears the saved positions. */
export function ScrollRestoration(): null {
  useEffect(() => {
    let restoring = new AbortController();
    const stopNoting = pageLocation.subscribe((here) => {
      if (here.segments.length === 1) lastLists.set(here.segments[0]!, addressOf(here));
    });
    const stopRestoring = onNavigate(({ from, to, isRevisit }) => {
      restoring.abort();
      saveScroll(from);
      const isUp = from.segments[0] === to.segments[0] && from.segments.length > to.segments.length;
      const tops = scrolls.get(addressOf(to));
      if (tops && (isRevisit || isUp)) restore(tops, from, restoring = new AbortController());
    });
    return () => {
      stopNoting();
      stopRestoring();
      restoring.abort();
      lastLists.clear();
      scrolls.clear();
    };
  }, []);
  return null;
}

function addressOf({ segments, params }: PageLocation): string {
  return href(segments, params);
}

function saveScroll(left: PageLocation): void {
  scrolls.delete(addressOf(left));
  scrolls.set(addressOf(left), SCROLLERS.map((one) => document.querySelector(one)?.scrollTop ?? 0));
  if (scrolls.size > MAX_REMEMBERED) scrolls.delete(scrolls.keys().next().value!);
}

/** Rows load later, so this retries on each DOM change until it succeeds or the user acts. */
function restore(tops: number[], from: PageLocation, stop: AbortController): void {
  const observer = new MutationObserver(() => {
    if (document.querySelector("main .skeleton") || !document.querySelector("[data-walk]")) return;
    SCROLLERS.forEach((one, index) => document.querySelector(one)?.scrollTo(0, tops[index]!));
    [...document.querySelectorAll<HTMLAnchorElement>("a[data-walk]")]
      .find((row) => row.hash === href(from.segments))?.focus({ preventScroll: true });
    stop.abort();
  });
  observer.observe(document.body, { childList: true, subtree: true });
  stop.signal.addEventListener("abort", () => observer.disconnect());
  for (const act of ["pointerdown", "wheel"]) {
    addEventListener(act, () => stop.abort(), { signal: stop.signal, passive: true });
  }
}
