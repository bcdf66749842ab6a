import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Overview } from "../../protocol/replies/console.ts";
import { chosenProject, find, path } from "../api/client.ts";
import { useLive, useRunChange, watchedRun } from "../api/live.ts";
import { useResource } from "../api/resource.ts";
import { EmptyState, Loaded } from "../parts/states.tsx";
import { href, hrefWith, pageLocation } from "../shell/router.ts";
import { AgentTranscripts } from "./agent_transcripts.tsx";
import { RunNotices } from "./notices.tsx";
import { Details } from "./details.tsx";
import { Journal } from "./journal.tsx";
import { RunHead } from "./run_head.tsx";
import { Steps } from "./steps.tsx";

export function RunScreen({ runId }: { runId: string }): JSX.Element {
  const overview = useResource(() => find<Overview>(path`/v1/api/runs/${runId}/overview`), [runId]);
  useRunChange(runId, overview.refresh);
  useLive("deleted", overview.refresh);
  const run = overview.data.value?.run;
  // Only agents print through the daemon, and only while their run is running.
  const prints = run?.status === "running" && !!overview.data.value?.agents;
  useEffect(() => {
    watchedRun.value = prints ? runId : undefined;
    return () => watchedRun.value = undefined;
  }, [prints]);
  useEffect(() => void (run && (chosenProject.value = run.project)), [run?.project]);
  return (
    <Loaded from={overview}>
      {(found) =>
        found
          ? (
            <div class="screen run">
              <RunHead overview={found} />
              <RunNotices overview={found} />
              <Tabs overview={found} />
            </div>
          )
          : (
            <EmptyState icon="search" title="There is no such run">
              <p>It may have been deleted.</p>
              <a class="button" href={href(["runs"])}>See the runs</a>
            </EmptyState>
          )}
    </Loaded>
  );
}

function Tabs({ overview }: { overview: Overview }): JSX.Element {
  const names = [
    "Timeline",
    "Graph",
    ...overview.agents ? ["Transcript"] : [],
    "Journal",
    "Details",
  ];
  const chosen = names.find((name) => name.toLowerCase() === pageLocation.value.params.tab) ??
    "Timeline";
  return (
    <>
      <nav class="tabs" aria-label="Views of the run">
        {names.map((name) => (
          <a
            key={name}
            href={hrefWith({ tab: name.toLowerCase(), q: undefined })}
            aria-current={name === chosen}
          >
            {name}
          </a>
        ))}
      </nav>
      {chosen === "Journal"
        ? <Journal overview={overview} />
        : chosen === "Transcript"
        ? <AgentTranscripts overview={overview} />
        : chosen === "Details"
        ? <Details overview={overview} />
        : <Steps overview={overview} asGraph={chosen === "Graph"} />}
    </>
  );
}
