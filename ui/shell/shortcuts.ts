import { signal } from "@preact/signals";
import { storedSignal } from "../api/storage.ts";
import { go, href, pageLocation } from "./router.ts";

export const isSettingsOpen = signal(false);
/** `off`, or empty. */
export const letterKeys = storedSignal("letter_keys");
/** The runs of the list last seen, which `j` and `k` step through on a run's page. */
export const listedRunIds = signal<string[]>([]);

const SCREENS: Record<string, string> = {
  i: "inbox",
  r: "runs",
  w: "workflows",
  s: "spend",
  t: "traces",
};

export const SHORTCUTS: [keys: string[], does: string][] = [
  [["g", "i r w s t"], "Go to Inbox, Runs, Workflows, Spend or Traces"],
  [["j k"], "Next or previous row, or run"],
  [["↑ ↓ ← →"], "Walk and fold a tree of steps"],
  [["/"], "Search"],
  [["Ctrl/⌘", "Enter"], "Send a form"],
  [["Esc"], "Close, or leave a field"],
  [["?"], "Show this"],
];

export function listenForShortcuts(): void {
  let previousKey = "";
  addEventListener("keydown", (event) => {
    const target = event.target as HTMLElement;
    const hasModifier = event.ctrlKey || event.metaKey;
    if (event.key === "Enter" && hasModifier) return target.closest("form")?.requestSubmit();
    if (target.closest("dialog")) return;
    if (target.matches("input, textarea, select")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    if (hasModifier || event.altKey || letterKeys.value === "off") return;
    const screen = previousKey === "g" ? SCREENS[event.key] : undefined;
    previousKey = event.key;
    if (screen) go(href([screen]));
    else if (event.key === "?") isSettingsOpen.value = true;
    else if (event.key === "/") document.querySelector<HTMLElement>("[type=search]")?.focus();
    else if (event.key === "j") moveToAdjacent(1);
    else if (event.key === "k") moveToAdjacent(-1);
    else return;
    event.preventDefault();
  });
}

function moveToAdjacent(stride: number): void {
  const [screen, id] = pageLocation.value.segments;
  if (screen === "runs" && id) {
    const index = listedRunIds.value.indexOf(id);
    const next = index < 0 ? undefined : listedRunIds.value[index + stride];
    if (next) go(href(["runs", next]));
    return;
  }
  const rows = [...document.querySelectorAll<HTMLElement>("[data-walk]")];
  const from = rows.find((row) => row === document.activeElement) ??
    rows.find((row) => row.ariaCurrent === "true");
  rows[from ? rows.indexOf(from) + stride : 0]?.focus();
}
