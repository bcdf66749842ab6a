import type { JSX } from "preact";
import { ApiError } from "../../sdk/mod.ts";
import { chosenProject, project, session } from "../api/client.ts";
import { openAsks, streamState } from "../api/live.ts";
import { Icon } from "../parts/icon.tsx";
import { When } from "../parts/time.tsx";
import { count } from "../text/format.ts";
import { go, href, pageLocation } from "./router.ts";
import { isSettingsOpen } from "./shortcuts.ts";

const SCREENS = [
  ["inbox", "Inbox"],
  ["runs", "Runs"],
  ["workflows", "Workflows"],
  ["traces", "Traces"],
] as const;

const STREAM_LABELS = { connecting: "Connecting", live: "Live", lost: "Offline", signed_out: "" };

export function Bar(): JSX.Element {
  const [current = "runs"] = pageLocation.value.segments;
  const projects = session.value?.projects ?? [];
  return (
    <header class="bar">
      <a class="brand" href="#/">
        <img src="ui/icon.svg" alt="" width={20} height={20} />Rayline
      </a>
      <nav aria-label="Screens">
        {SCREENS.map(([screen, name]) => (
          <a key={screen} href={href([screen])} aria-current={screen === current && "page"}>
            <Icon name={screen} />
            {name}
            {screen === "inbox" && openAsks.value > 0 && (
              <span class="badge">{count(openAsks.value)}</span>
            )}
          </a>
        ))}
      </nav>
      {projects.length > 1 && (
        <select
          aria-label="Project"
          value={project.value}
          onChange={(event) => {
            chosenProject.value = event.currentTarget.value;
            go(href([current]));
          }}
        >
          {projects.map((name) => <option key={name}>{name}</option>)}
        </select>
      )}
      <span class={`link-state ${streamState.value.state}`}>
        {STREAM_LABELS[streamState.value.state]}
      </span>
      <button
        type="button"
        class="button quiet square"
        aria-label="Settings and keys"
        onClick={() => isSettingsOpen.value = true}
      >
        <Icon name="settings" />
      </button>
    </header>
  );
}

export function Outage(): JSX.Element {
  const current = streamState.value;
  return (
    <div role="status">
      {current.state === "lost" && (
        <p class="outage">
          <Icon name="warning" />
          {current.error instanceof ApiError ? <span>{current.error.message}</span> : (
            <span>
              <b>The daemon is not answering.</b> Reconnecting.{" "}
              <span aria-live="off">
                Last updated <When at={current.sinceMs} />.
              </span>
            </span>
          )}
        </p>
      )}
    </div>
  );
}
