import { batch, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useAction } from "../api/action.ts";
import { apiKey, chosenProject, clientWith, isRefusal } from "../api/client.ts";
import { discardAllDrafts } from "../api/drafts.ts";
import { endSession } from "../api/live.ts";
import { readStored } from "../api/storage.ts";
import { Field, Form } from "../parts/form.tsx";
import { href, replace } from "./router.ts";
import { isSettingsOpen, listedRunIds } from "./shortcuts.ts";

export function SignIn(): JSX.Element {
  const typed = useSignal("");
  const signIn = useAction(async () => {
    const key = typed.value.trim();
    if (!/^[ -~]+$/.test(key)) throw new Error("Paste the key alone: it is plain ASCII text.");
    await clientWith(key).request("GET", "/v1/api/session").catch((error: unknown) => {
      throw isRefusal(error, 401) ? new Error("This daemon does not know that key.") : error;
    });
    if (key === apiKey.value) return location.reload();
    changeKey(key);
  });
  return (
    <main class="sign-in">
      <Form class="card stack" onSubmit={signIn.run}>
        <img src="ui/icon.svg" alt="" width={36} height={36} />
        <h1>Sign in to Rayline</h1>
        <Field
          label="API key"
          hint="The daemon's keys are in .raymond/keys.toml. This browser keeps yours until you sign out."
          error={signIn.error}
        >
          {(control) => (
            <input
              {...control}
              type="password"
              autocomplete="current-password"
              autofocus
              required
              value={typed.value}
              onInput={(event) => typed.value = event.currentTarget.value}
            />
          )}
        </Field>
        <button type="submit" class="button primary" disabled={signIn.isBusy}>Sign in</button>
      </Form>
    </main>
  );
}

/**
 * An empty key signs out, and clears all that the person stored in this browser. It sends no
 * request, since the daemon may be down.
 */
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

/** All tabs hold the same key. */
export function followOtherTabs(): void {
  const follow = () => changeKey(readStored("key"));
  addEventListener("storage", follow);
  // A page that Back restores from memory has missed the storage events.
  addEventListener("pageshow", ({ persisted }) => persisted && follow());
}
