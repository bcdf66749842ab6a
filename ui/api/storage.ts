// What this browser remembers. Storage may be blocked or full, and the page works on without it.

import { type Signal, signal } from "@preact/signals";

const PREFIX = "rayline.";

export function recall(name: string): string {
  try {
    return localStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

function remember(name: string, text: string): void {
  try {
    if (text === "") localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, text);
  } catch {
    // It then lasts as long as the page.
  }
}

export function forgetAll(prefix: string): void {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX + prefix));
    for (const name of names) localStorage.removeItem(name);
  } catch {
    // Then nothing was stored.
  }
}

export function rememberedSignal(name: string): Signal<string> {
  const text = signal(recall(name));
  text.subscribe((value) => remember(name, value));
  return text;
}
