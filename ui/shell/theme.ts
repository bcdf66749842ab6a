import { rememberedSignal } from "../api/storage.ts";

/** `light`, `dark`, or empty to follow the system. */
export const theme = rememberedSignal("theme");

export function applyTheme(): void {
  theme.subscribe((name) => document.documentElement.dataset.theme = name);
}
