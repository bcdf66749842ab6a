import type { JSX } from "preact";
import { apiKey, session } from "../api/client.ts";
import { Dialog } from "../parts/dialog.tsx";
import { plain } from "../text/plain.ts";
import { isSettingsOpen, letterKeys, SHORTCUTS } from "./shortcuts.ts";
import { changeKey } from "./sign_in.tsx";
import { theme } from "./theme.ts";

const THEMES = [["", "System"], ["light", "Light"], ["dark", "Dark"]] as const;

export function Settings(): JSX.Element | null {
  if (!isSettingsOpen.value) return null;
  const close = () => isSettingsOpen.value = false;
  return (
    <Dialog title="Settings and keys" onClose={close}>
      <div class="row spread">
        Theme
        <div class="segments" role="group" aria-label="Theme">
          {THEMES.map(([value, name]) => (
            <button
              key={name}
              type="button"
              aria-pressed={theme.value === value}
              onClick={() => theme.value = value}
            >
              {name}
            </button>
          ))}
        </div>
      </div>
      <label class="row spread">
        Single-key shortcuts
        <input
          type="checkbox"
          checked={letterKeys.value !== "off"}
          onChange={(event) => letterKeys.value = event.currentTarget.checked ? "" : "off"}
        />
      </label>
      <dl class="shortcuts">
        {SHORTCUTS.map(([keys, does]) => (
          <div key={does} class="row spread">
            <dt>{does}</dt>
            <dd>{keys.map((key) => <kbd key={key}>{key}</kbd>)}</dd>
          </div>
        ))}
      </dl>
      <div class="row spread">
        <span class="muted">
          Rayline {session.value?.version}, as {plain(session.value?.name ?? "")}
        </span>
        {apiKey.value && (
          <button
            type="button"
            class="button"
            onClick={() => changeKey("")}
          >
            Sign out
          </button>
        )}
      </div>
    </Dialog>
  );
}
