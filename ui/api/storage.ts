// Values in localStorage. Storage may be blocked or full, and the page works on without it.

import { type Signal, signal } from "@preact/signals";

const PREFIX = "rayline.";

export function readStored(name: string): string {
  try {
    return localStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

function writeStored(name: string, text: string): void {
  try {
    if (text === "") localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, text);
  } catch {
    // Storage is blocked or full, so the value lasts only until a reload.
  }
}

export function clearStored(prefix: string): void {
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX + prefix));
    for (const name of names) localStorage.removeItem(name);
  } catch {
    // Storage is blocked, so there is nothing to clear.
  }
}

export function storedSignal(name: string): Signal<string> {
  const text = signal(readStored(name));
  text.subscribe((value) => writeStored(name, value));
  return text;
}
