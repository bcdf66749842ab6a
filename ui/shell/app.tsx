import type { JSX } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { SHORT_ID_CHARS } from "../../core/base/short_id.ts";
import { project, session } from "../api/client.ts";
import { openAsks, streamState } from "../api/live.ts";
import { Inbox } from "../inbox/inbox.tsx";
import { EmptyState, ErrorNotice, Skeleton } from "../parts/states.tsx";
import { RunScreen } from "../run/run_screen.tsx";
import { RunsScreen } from "../runs/runs_screen.tsx";
import { ShortIdLookup } from "../runs/short_id_lookup.tsx";
import { TraceScreen } from "../traces/trace_screen.tsx";
import { TracesScreen } from "../traces/traces_screen.tsx";
import { WorkflowsScreen } from "../workflows/workflows_screen.tsx";
import { Announcer } from "./announcer.tsx";
import { Bar, Outage } from "./bar.tsx";
import { ScrollRestoration } from "./scroll_restoration.ts";
import { href, pageLocation, replace } from "./router.ts";
import { Settings } from "./settings.tsx";
import { SignIn } from "./sign_in.tsx";

export function App(): JSX.Element {
  const [screen = "", id] = pageLocation.value.segments;
  useEffect(() => {
    const count = openAsks.value > 0 ? `(${openAsks.value}) ` : "";
    const name = screen && `${screen.charAt(0).toUpperCase()}${screen.slice(1)} · `;
    document.title = `${count}${name}Rayline`;
  }, [screen, openAsks.value]);
  if (streamState.value.state === "signed_out") return <SignIn />;
  const hasOwnPage = screen === "runs" || screen === "traces";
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
