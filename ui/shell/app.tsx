import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { SHORT_ID_CHARS } from "../../core/base/short_id.ts";
import { ApiError } from "../../sdk/mod.ts";
import { chosenProject, project, session } from "../api/client.ts";
import { openAsks, streamState, useLive } from "../api/live.ts";
import { Inbox } from "../inbox/inbox.tsx";
import { LimitsScreen } from "../limits/limits_screen.tsx";
import { Icon } from "../parts/icon.tsx";
import { EmptyState, ErrorNotice, Skeleton } from "../parts/states.tsx";
import { labelFor, statusOfRun } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { RunScreen } from "../run/run_screen.tsx";
import { RunsScreen, ShortIdLookup } from "../runs/runs_screen.tsx";
import { count, plural } from "../text/format.ts";
import { SpendScreen } from "../spend/spend_screen.tsx";
import { TraceScreen } from "../traces/trace_screen.tsx";
import { TracesScreen } from "../traces/traces_screen.tsx";
import { DeliveryScreen, WebhooksScreen } from "../webhooks/webhooks_screen.tsx";
import { WorkersScreen } from "../workers/workers_screen.tsx";
import { WorkflowsScreen } from "../workflows/workflows_screen.tsx";
import { go, href, pageLocation, replace } from "./router.ts";
import { ScrollRestoration } from "./scroll_restoration.ts";
import { Settings } from "./settings.tsx";
import { isSettingsOpen } from "./shortcuts.ts";
import { SignIn } from "./sign_in.tsx";

export function App(): JSX.Element {
  const [screen = "", id] = pageLocation.value.segments;
  useEffect(() => {
    const count = openAsks.value > 0 ? `(${openAsks.value}) ` : "";
    const name = screen && `${screen.charAt(0).toUpperCase()}${screen.slice(1)} · `;
    document.title = `${count}${name}Rayline`;
  }, [screen, openAsks.value]);
  if (streamState.value.state === "signed_out") return <SignIn />;
  const hasOwnPage = ["runs", "traces", "webhooks"].includes(screen);
  return (
    <>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <Bar />
      <Outage />
      <main tabIndex={-1} key={`${project.value}/${screen}/${hasOwnPage && id}`}>
        {session.value ? <Screen /> : <Skeleton />}
      </main>
      <Settings />
      <Announcer />
      <ScrollRestoration key={project.value} />
    </>
  );
}

function Screen(): JSX.Element {
  const [error, reset] = useErrorBoundary();
  const [screen, id, askId] = pageLocation.value.segments;
  if (error) {
    return (
      <div class="page">
        <ErrorNotice error={error} onRetry={reset} />
      </div>
    );
  }
  switch (screen) {
    case undefined:
      return <HomeRedirect />;
    case "inbox":
      return <Inbox runId={id} askId={askId} />;
    case "runs":
      if (id?.length === SHORT_ID_CHARS) return <ShortIdLookup shortId={id} />;
      return id ? <RunScreen runId={id} /> : <RunsScreen />;
    case "workflows":
      return <WorkflowsScreen workflowId={id} />;
    case "workers":
      return <WorkersScreen />;
    case "limits":
      return <LimitsScreen />;
    case "webhooks":
      return id ? <DeliveryScreen id={id} /> : <WebhooksScreen />;
    case "spend":
      return <SpendScreen />;
    case "traces":
      return id ? <TraceScreen traceId={id} /> : <TracesScreen />;
    default:
      return (
        <EmptyState icon="search" title="There is no such page">
          <a class="button" href={href(["runs"])}>See the runs</a>
        </EmptyState>
      );
  }
}

/** Opens on what needs the user, if anything does. */
function HomeRedirect(): JSX.Element {
  const isKnown = streamState.value.state !== "connecting";
  useEffect(() => {
    if (isKnown) replace(href([openAsks.value > 0 ? "inbox" : "runs"]));
  }, [isKnown]);
  return <Skeleton />;
}

const SCREENS = [
  ["inbox", "Inbox"],
  ["runs", "Runs"],
  ["workflows", "Workflows"],
  ["workers", "Workers"],
  ["limits", "Limits"],
  ["webhooks", "Webhooks"],
  ["spend", "Spend"],
  ["traces", "Traces"],
] as const;

const STREAM_LABELS = { connecting: "Connecting", live: "Live", lost: "Offline", signed_out: "" };

function Bar(): JSX.Element {
  const [current = "runs"] = pageLocation.value.segments;
  const projects = session.value?.projects ?? [];
  const screens = SCREENS.filter(([screen]) =>
    (screen !== "webhooks" || session.value?.has_webhooks) &&
    (screen !== "limits" || session.value?.has_limits)
  );
  return (
    <header class="bar">
      <a class="brand" href="#/">
        <img src="ui/icon.svg" alt="" width={20} height={20} />Rayline
      </a>
      <nav aria-label="Screens">
        {screens.map(([screen, name]) => (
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

function Outage(): JSX.Element {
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

/** Tells a screen reader of new asks and of endings, and of nothing smaller. */
function Announcer(): JSX.Element {
  const news = useSignal("");
  const asksKnown = useRef(Infinity);
  useLive("runs", ({ runs, open_asks: asks }) => {
    const ended = runs.filter((run) => run.status !== "running");
    const [first] = ended;
    if (asks > asksKnown.current) news.value = `A new ask. ${plural(asks, "ask")} open.`;
    else if (ended.length > 1) news.value = `${ended.length} runs ended.`;
    else if (first) {
      news.value = `${first.title ?? first.definition_id}: ${labelFor(statusOfRun(first))}.`;
    }
    asksKnown.current = asks;
  });
  return <div class="unseen" aria-live="polite">{news}</div>;
}
