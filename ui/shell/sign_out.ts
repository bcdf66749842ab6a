// All tabs hold the same key, and what a person leaves in this browser goes when their key does.

import { batch } from "@preact/signals";
import { apiKey, chosenProject } from "../api/client.ts";
import { discardAllDrafts } from "../api/drafts.ts";
import { endSession } from "../api/live.ts";
import { recall } from "../api/storage.ts";
import { href, replace } from "./router.ts";
import { isSettingsOpen, listedRunIds } from "./shortcuts.ts";

/** Asks nothing of the daemon, which may be down. An empty key signs out. */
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
  const follow = () => changeKey(recall("key"));
  addEventListener("storage", follow);
  // A page that Back restores from memory has heard nothing in the meantime.
  addEventListener("pageshow", ({ persisted }) => persisted && follow());
}
