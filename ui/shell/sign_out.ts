// All tabs hold the same key, and signing out clears all that the person stored in this browser.

import { batch } from "@preact/signals";
import { apiKey, chosenProject } from "../api/client.ts";
import { discardAllDrafts } from "../api/drafts.ts";
import { endSession } from "../api/live.ts";
import { readStored } from "../api/storage.ts";
import { href, replace } from "./router.ts";
import { isSettingsOpen, listedRunIds } from "./shortcuts.ts";

/** Sends no request, since the daemon may be down. An empty key signs out. */
export function changeKey(key: string): void {
  const previous = apiKey.value;
  if (key === previous) return;
  batch(() => {
    apiKey.value = key;
    endSession(key ? "connecting" : "signed_out");
    if (!previous) return;
    discardAllDrafts();
    chosenProject.value = "";
    listedRunIds.value = [];
    isSettingsOpen.value = false;
    if (!key) replace(href([]));
  });
}

export function followOtherTabs(): void {
  const follow = () => changeKey(readStored("key"));
  addEventListener("storage", follow);
  // A page that Back restores from memory has missed the storage events.
  addEventListener("pageshow", ({ persisted }) => persisted && follow());
}
