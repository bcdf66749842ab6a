import { storedSignal } from "../api/storage.ts";

/** `light`, `dark`, or empty to follow the system. */
export const theme = storedSignal("theme");

export function applyTheme(): void {
  theme.subscribe((name) => document.documentElement.dataset.theme = name);
}
